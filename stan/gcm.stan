// The GCM family. Priors and fixed values are data, so that one compilation serves every model:
//   GCM           learner_stimuli = 0
//   GCM_opt       the ideal learner's likelihood multiplies a uniform prior on attention
//   prototype     the references are the categories' means
//   hierarchical  P people vary normally around the group's parameters, on the unconstrained scale
// Every constant is kept, but for the mass of an optimal or ordered prior, which the caller divides by.
functions {
  #include gcm_priors.stan
  #include gcm_choice.stan
}
data {
  int<lower=1> D; // dimensions
  int<lower=2> K; // categories
  int<lower=1> N; // stimuli
  int<lower=1> J; // references
  int<lower=0> U; // distinct pairs of them
  int<lower=0> P; // people with parameters of their own
  matrix<lower=0>[U, D] gap;
  array[N * J] int<lower=1, upper=U + 1> pair;
  matrix<lower=0>[J, K] memory;
  array[max(P, 1)] matrix<lower=0>[N, K] counts;
  real log_coefficient;

  // Twelve slots: c, gamma, p, r, attention, bias; then the spread of each between people.
  array[12] int<lower=0> coordinates; // how many unconstrained numbers each takes; 0 if fixed
  array[12] int<lower=0, upper=4> family; // of its scalar prior, or 0
  array[12] vector[2] shape; // that prior's parameters, or the fixed value first
  array[12] vector<lower=0>[2] bounds;
  int<lower=0> T;
  vector[T] knot; // all tabulated priors, one after another
  vector<lower=0>[T] height;
  array[12, 2] int<lower=0, upper=T> knots;

  vector<lower=0>[D] attention; // fixed weights, or a Dirichlet's alpha
  matrix[D, D - 1] attention_basis;
  int<lower=0> attention_orders;
  array[attention_orders, 2] int<lower=1, upper=D> attention_order;
  vector<lower=0>[K] bias;
  matrix[K, K - 1] bias_basis;
  int<lower=0> bias_orders;
  array[bias_orders, 2] int<lower=1, upper=K> bias_order;

  int<lower=0> learner_stimuli;
  int<lower=0> learner_pairs;
  real<lower=0> learner_c;
  real<lower=0> learner_p;
  real<lower=0> learner_r;
  matrix<lower=0>[learner_pairs, D] learner_gap;
  array[learner_stimuli * J] int<lower=1, upper=learner_pairs + 1> learner_pair;
  matrix<lower=0>[learner_stimuli, K] learner_counts;

  // A Gaussian guess at each person's likelihood. It only sets the coordinates that the sampler moves in.
  array[P] vector<lower=0>[sum(coordinates[1 : 6])] precision;
  array[P] vector[sum(coordinates[1 : 6])] shift;
}
transformed data {
  int F = sum(coordinates[1 : 6]);
  array[12] int start = rep_array(1, 12);
  for (s in 2 : 12) {
    start[s] = start[s - 1] + coordinates[s - 1];
  }
  int attention_kind = coordinates[5] == 0 ? 0 : (family[5] == 0 ? 1 : 2);
  int bias_kind = coordinates[6] == 0 ? 0 : (family[6] == 0 ? 1 : 2);
  int plain = coordinates[2] == 0 && shape[2, 1] == 1 && bias_kind == 0 && max(bias) == min(bias);
  int plain_metric = coordinates[3] + coordinates[4] == 0 && fmin(shape[3, 1], shape[4, 1]) >= 0.01;
  real log_constant = log_coefficient - 0.5 * log(2 * pi()) * P * F
                      + (attention_kind == 1 ? simplex_log_constant(attention, attention_basis) : 0)
                      + (bias_kind == 1 ? simplex_log_constant(bias, bias_basis) : 0);

  // Where r or p is free, gaps are relative to the pair's longest, so that no power of them overflows.
  vector[U] log_longest;
  matrix[U, D] apart;
  matrix[U, D] log_relative;
  for (i in 1 : U) {
    log_longest[i] = log(max(gap[i]));
    for (k in 1 : D) {
      apart[i, k] = gap[i, k] > 0;
      log_relative[i, k] = gap[i, k] > 0 ? log(gap[i, k]) - log_longest[i] : 0;
    }
  }
  matrix[U, D] powered_gap = plain_metric ? pow(gap, shape[4, 1]) : apart .* exp(shape[4, 1] * log_relative);
  matrix[learner_pairs, D] learner_powered_gap = pow(learner_gap, learner_r);
}
parameters {
  vector[sum(coordinates)] u; // the group's parameters, then the spreads
  array[P] vector[F] z; // the people's standardised deviations
}
model {
  vector[P > 0 ? F : 0] spread;
  target += log_constant;
  for (s in 1 : (P > 0 ? 12 : 6)) {
    real x = family[s] > 0 ? bounded(u[start[s]], bounds[s]) : shape[s, 1];
    if (family[s] > 0) {
      target += scalar_log_density(u[start[s]], x, family[s], shape[s], bounds[s], knot, height, knots[s]);
    }
    if (s > 6) {
      for (f in 1 : coordinates[s - 6]) {
        spread[start[s - 6] + f - 1] = x;
      }
    }
  }

  // Round 0 is the group, whose parameters have the priors. Without a hierarchy, they also meet the data.
  for (i in 0 : P) {
    vector[F] v = head(u, F);
    if (i > 0) {
      vector[F] shrinkage = inv_sqrt(1 + precision[i] .* square(spread));
      vector[F] deviation = shrinkage .* (z[i] + shrinkage .* spread .* (shift[i] - precision[i] .* v));
      target += sum(log(shrinkage)) - 0.5 * dot_self(deviation);
      v += spread .* deviation;
    }
    vector[coordinates[5]] v_attention = v[start[5] : start[6] - 1];
    vector[coordinates[6]] v_bias = v[start[6] : F];
    vector[D] log_w = log_weights(v_attention, attention_kind, attention, attention_basis, attention_order, bounds[5]);
    vector[K] log_b = log_weights(v_bias, bias_kind, bias, bias_basis, bias_order, bounds[6]);
    vector[D] w = exp(log_w);

    if (i == 0 && attention_kind == 1) {
      target += simplex_log_kernel(attention_basis * v_attention, log_w, attention, attention_order);
    }
    if (i == 0 && bias_kind == 1) {
      target += simplex_log_kernel(bias_basis * v_bias, log_b, bias, bias_order);
    }
    if (i == 0 && learner_stimuli > 0) {
      target += choice_log_likelihood(learner_c * plain_distance(w, learner_powered_gap, learner_p / learner_r), 1.0,
                                      zeros_vector(K), 1, learner_pair, memory, learner_counts);
    }
    if (i > 0 || P == 0) {
      array[4] real x; // c, gamma, p, r
      for (s in 1 : 4) {
        x[s] = family[s] > 0 ? bounded(v[start[s]], bounds[s]) : shape[s, 1];
      }
      vector[U] distance; // to the power p
      if (plain_metric) {
        distance = plain_distance(w, powered_gap, shape[3, 1] / shape[4, 1]);
      } else if (family[4] == 0) {
        distance = exp(x[3] * (log_longest + log(powered_gap * w) / shape[4, 1]));
      } else {
        distance = exp(x[3] * (log_longest + log((apart .* exp(x[4] * log_relative)) * w) / x[4]));
      }
      target += choice_log_likelihood(x[1] * distance, x[2], log_b, plain, pair, memory, counts[max(i, 1)]);
    }
  }
}
