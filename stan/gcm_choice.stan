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

// The log of the choice probabilities, weighted by `counts` (stimuli x categories).
// `exponent` is -c d^p for each distinct pair. `plain` stands for gamma = 1 and no bias.
real choice_log_likelihood(vector exponent, real gamma, vector log_bias, data int plain,
                           data array[] int pair, data matrix memory, data matrix counts) {
  int N = rows(counts);
  int J = rows(memory);
  int K = cols(memory);
  if (num_elements(exponent) == 0 || (plain ? 1 : fmax(gamma, 1)) * (20 - min(exponent)) < 600) {
    // Nothing can underflow, so similarities are summed as they are, which is several times faster.
    matrix[N, K] summed = to_matrix(append_row(1, exp(exponent))[pair], N, J) * memory;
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
  real total = 0;
  for (i in 1 : N) {
    total += counts[i] * log_softmax(log_odds[ : , i]);
  }
  return total;
}
