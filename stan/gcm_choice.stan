// The generalized context model's likelihood, for participants and for the ideal learner alike.
// Stimuli meet references (exemplars or prototypes). Pairs with the same gaps on every dimension share one
// similarity; `pair` sends each (stimulus, reference), by column, to it, and to 1 at distance 0.

// d^p for fixed r and p, from each pair's gaps to the power r.
vector plain_distance(vector w, data matrix powered_gap, data real p_over_r) {
  if (p_over_r == 1) return powered_gap * w;
  if (p_over_r == 0.5) return sqrt(powered_gap * w);
  if (p_over_r == 2) return square(powered_gap * w);
  return pow(powered_gap * w, p_over_r);
}

// The log likelihood where a share `lapse` of the responses are guesses, which keeps every probability above 0.
real lapsing_log_likelihood(matrix chance, real lapse, data matrix counts) {
  return dot_product(to_vector(counts), log((1 - lapse) * to_vector(chance) + lapse / cols(counts)));
}

// The log of the choice probabilities, weighted by `counts` (stimuli x categories).
// `exponent` is -c d^p for each distinct pair. `plain` stands for gamma = 1 and no bias.
real choice_log_likelihood(vector exponent, real gamma, vector log_bias, real lapse, data int plain,
                           data array[] int pair, data matrix memory, data matrix counts) {
  int N = rows(counts);
  int J = rows(memory);
  int K = cols(memory);
  if (num_elements(exponent) == 0 || (plain ? 1 : fmax(gamma, 1)) * (20 - min(exponent)) < 600) {
    // Nothing can underflow, so similarities are summed as they are, which is several times faster.
    matrix[N, K] summed = to_matrix(append_row(1, exp(exponent))[pair], N, J) * memory;
    if (lapse > 0) {
      matrix[N, K] odds = plain ? summed : diag_post_multiply(exp(gamma * log(summed)), exp(log_bias));
      vector[N] share = exp(-log(odds * ones_vector(K))); // the gradient of inv() would overflow
      return lapsing_log_likelihood(diag_pre_multiply(share, odds), lapse, counts);
    }
    vector[N * K] evidence = log(to_vector(summed));
    if (plain) {
      return dot_product(to_vector(counts), evidence)
             - dot_product(counts * ones_vector(K), log(summed * ones_vector(K)));
    }
    return gamma * dot_product(to_vector(counts), evidence) + ones_row_vector(N) * counts * log_bias
           - dot_product(counts * ones_vector(K), log(to_matrix(exp(gamma * evidence), N, K) * exp(log_bias)));
  }
  matrix[J, N] log_similarity = to_matrix(append_row(0, exponent)[pair], N, J)';
  matrix[K, N] log_odds;
  for (i in 1 : N) {
    log_similarity[ : , i] -= max(log_similarity[ : , i]);
  }
  for (k in 1 : K) {
    array[J] int own;
    int n = 0;
    for (j in 1 : J) {
      if (memory[j, k] > 0) {
        n += 1;
        own[n] = j;
      }
    }
    for (i in 1 : N) {
      real evidence = log_sum_exp(log_similarity[own[1 : n], i] + log(memory[own[1 : n], k]));
      log_odds[k, i] = plain ? evidence : log_bias[k] + gamma * evidence;
    }
  }
  matrix[N, K] log_chance;
  for (i in 1 : N) {
    log_chance[i] = log_softmax(log_odds[ : , i])';
  }
  if (lapse > 0) return lapsing_log_likelihood(exp(log_chance), lapse, counts);
  return dot_product(to_vector(counts), to_vector(log_chance));
}
