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

  // Fourteen slots: c, gamma, p, r, lapse, attention, bias; then the spread of each between people.
  array[14] int<lower=0> coordinates; // how many unconstrained numbers each takes; 0 if fixed
  array[14] int<lower=0, upper=6> family; // of its scalar prior, or 0
  array[14] vector[3] shape; // that prior's parameters, or the fixed value first
  array[14] vector<lower=0>[2] bounds;
  int<lower=0> T;
  vector[T] knot; // all tabulated priors, one after another
  vector<lower=0>[T] height;
  array[14, 2] int<lower=0, upper=T> knots;

  vector<lower=0>[D] attention; // fixed weights, or a Dirichlet's alpha
  matrix[D, D - 1] attention_basis;
  int<lower=0> attention_below; // weights that have a larger one
  int<lower=0> attention_orders;
  array[attention_orders, 2] int<lower=1, upper=D> attention_order;
  vector<lower=0>[K] bias;
  matrix[K, K - 1] bias_basis;
  int<lower=0> bias_below;
  int<lower=0> bias_orders;
  array[bias_orders, 2] int<lower=1, upper=K> bias_order;

  int<lower=0> learner_stimuli;
  int<lower=0> learner_pairs;
  real<lower=0> learner_c;
  real<lower=0> learner_p;
  real<lower=0> learner_r;
  matrix<lower=0>[learner_pairs, D] learner_gap;
  array[learner_stimuli * J] int<lower=1, upper=learner_pairs + 1> learner_pair;
  array[1] matrix<lower=0>[learner_stimuli, K] learner_counts; // typed like `counts`, which saves compiling

  // A skewed Gaussian guess at each person's likelihood. It only sets the coordinates that are sampled.
  vector<lower=0>[P * sum(coordinates[1 : 7])] precision;
  vector[P * sum(coordinates[1 : 7])] shift;
  vector<lower=-1, upper=1>[P * sum(coordinates[1 : 7])] skew;
}
transformed data {
  int F = sum(coordinates[1 : 7]);
  array[14] int start = rep_array(1, 14);
  for (s in 2 : 14) {
    start[s] = start[s - 1] + coordinates[s - 1];
  }
  array[P * F] int own_coordinate; // for each z, the group's coordinate and the slot of its spread
  array[P * F] int own_spread;
  for (i in 1 : P) {
    for (s in 1 : 7) {
      for (f in start[s] : start[s + 1] - 1) {
        own_coordinate[(i - 1) * F + f] = f;
        own_spread[(i - 1) * F + f] = s + 7;
      }
    }
  }
  int attention_kind = coordinates[6] == 0 ? 0 : (family[6] == 0 ? 1 : 2);
  int bias_kind = coordinates[7] == 0 ? 0 : (family[7] == 0 ? 1 : 2);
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
  vector[P * F] z; // the people's standardised deviations, person after person
}
model {
  array[P > 0 ? 14 : 7] real x; // each slot's scalar
  target += log_constant;
  for (s in 1 : size(x)) {
    x[s] = family[s] > 0 ? bounded(u[start[s]], bounds[s]) : shape[s, 1];
    if (family[s] > 0) {
      target += scalar_log_density(u[start[s]], x[s], family[s], shape[s], bounds[s], knot, height, knots[s]);
    }
  }

  vector[(P + 1) * F] v; // the group's coordinates, then each person's
  v[1 : F] = head(u, F);
  if (P > 0) {
    vector[P * F] centre = u[own_coordinate];
    vector[P * F] spread = to_vector(x[own_spread]);
    vector[P * F] root = sqrt(1 + square(z));
    vector[P * F] shrinkage = inv_sqrt(1 + precision .* square(spread));
    vector[P * F] deviation = shrinkage .* (z + skew .* (root - 1.35)
                                            + shrinkage .* spread .* (shift - precision .* centre));
    target += sum(log(shrinkage .* (1 + skew .* z ./ root))) - 0.5 * dot_self(deviation);
    v[F + 1 : (P + 1) * F] = centre + spread .* deviation;
  }

  // Round 0 is the group, whose parameters have the priors. Without a hierarchy, they also meet the data.
  vector[D] w = attention;
  vector[K] log_b = log(bias);
  for (i in 0 : P) {
    if (attention_kind > 0) {
      vector[D - 1] own = segment(v, i * F + start[6], D - 1);
      vector[D] log_w = log_weights(own, attention_kind, attention_basis, attention_order, bounds[6]);
      w = exp(log_w);
      if (i == 0 && attention_kind == 1) {
        target += simplex_log_kernel(own, log_w, attention, attention_below);
      }
    }
    if (bias_kind > 0) {
      vector[K - 1] own = segment(v, i * F + start[7], K - 1);
      log_b = log_weights(own, bias_kind, bias_basis, bias_order, bounds[7]);
      if (i == 0 && bias_kind == 1) {
        target += simplex_log_kernel(own, log_b, bias, bias_below);
      }
    }
    if (i == 0 && learner_stimuli > 0) {
      real no_lapse = 0; // typed like x[5], which saves compiling
      vector[learner_pairs] exponent = -learner_c * plain_distance(w, learner_powered_gap, learner_p / learner_r);
      target += choice_log_likelihood(exponent, x[2], log_b, no_lapse, 1, learner_pair, memory,
                                      learner_counts[1]);
    }
    if (i > 0) {
      for (s in 1 : 5) {
        if (family[s] > 0) {
          x[s] = bounded(v[i * F + start[s]], bounds[s]);
        }
      }
    }
    if (i > 0 || P == 0) {
      vector[U] distance; // to the power p
      if (plain_metric) {
        distance = plain_distance(w, powered_gap, shape[3, 1] / shape[4, 1]);
      } else if (family[4] == 0) {
        distance = exp(x[3] * (log_longest + log(powered_gap * w) / shape[4, 1]));
      } else {
        distance = exp(x[3] * (log_longest + log((apart .* exp(x[4] * log_relative)) * w) / x[4]));
      }
      vector[U] exponent = -x[1] * distance;
      target += choice_log_likelihood(exponent, x[2], log_b, x[5], plain, pair, memory, counts[max(i, 1)]);
    }
  }
}
