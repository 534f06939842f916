// Transforms from the unconstrained scale, and priors with every constant, all chosen by data.

// A number above bounds[1], and below bounds[2] unless that is 0.
real bounded(real u, data vector bounds) {
  return bounds[1] + (bounds[2] > 0 ? (bounds[2] - bounds[1]) * inv_logit(u) : exp(u));
}

// The log of a density that is linear between knots first to last.
real tabulated_log_density(real x, data vector knot, data vector height, data int first, data int last) {
  int low = first;
  int high = last;
  while (high - low > 1) {
    int middle = (low + high) %/% 2;
    if (knot[middle] <= x) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return log((height[low] * (knot[high] - x) + height[high] * (x - knot[low])) / (knot[high] - knot[low]));
}

// The log density of u, where x = bounded(u) has a gamma (1), log-normal (2), beta (3), tabulated (4),
// normal (5) or Cauchy (6) prior. For the last two, shape[3] is the truncated log density at the location.
real scalar_log_density(real u, real x, data int family, data vector shape, data vector bounds,
                        data vector knot, data vector height, data array[] int knots) {
  real log_jacobian = bounds[2] > 0 ? log(bounds[2] - bounds[1]) + log_inv_logit(u) + log1m_inv_logit(u) : u;
  if (family == 1) return log_jacobian + gamma_lpdf(x | shape[1], shape[2]);
  if (family == 2) return log_jacobian + lognormal_lpdf(x | shape[1], shape[2]);
  if (family == 3) {
    // Both logs are taken from u, since x may round to 0 or 1.
    return log_jacobian + (shape[1] - 1) * (bounds[1] > 0 ? log(x) : log_inv_logit(u)) - lbeta(shape[1], shape[2])
           + (shape[2] - 1) * (log1m(bounds[1]) + log1m_inv_logit(u));
  }
  if (family == 5) return log_jacobian + shape[3] - 0.5 * square((x - shape[1]) / shape[2]);
  if (family == 6) return log_jacobian + shape[3] - log1p(square((x - shape[1]) / shape[2]));
  return log_jacobian + tabulated_log_density(x, knot, height, knots[1], knots[2]);
}

// The logs of weights that sum to 1, from log ratios y. Each row of `order` holds a larger weight and a smaller
// one, whose y then says how far it is below the least of those above it. Rows are sorted by the smaller.
vector log_simplex(vector y, data array[,] int order) {
  vector[num_elements(y)] level = y;
  real ceiling = positive_infinity();
  for (e in 1 : size(order)) {
    ceiling = fmin(ceiling, level[order[e, 1]]);
    if (e == size(order) || order[e + 1, 2] != order[e, 2]) {
      level[order[e, 2]] = ceiling + log_inv_logit(y[order[e, 2]]);
      ceiling = positive_infinity();
    }
  }
  return log_softmax(level);
}

// The log density of u under a Dirichlet prior, but for `simplex_log_constant`. The last coordinates are
// those of the weights that are `below` another.
real simplex_log_kernel(vector u, vector log_weight, data vector alpha, data int below) {
  return dot_product(alpha, log_weight) + (below > 0 ? sum(log1m_inv_logit(tail(u, below))) : 0);
}

// The Dirichlet's constant, and the Jacobian of y = basis * u.
real simplex_log_constant(vector alpha, matrix basis) {
  int n = cols(basis);
  return lgamma(sum(alpha)) - sum(lgamma(alpha)) + log_determinant(basis[1 : n] - rep_matrix(basis[n + 1], n));
}

// Log weights on the simplex (kind 1), or of a first weight within bounds and the rest (2).
vector log_weights(vector u, data int kind, data matrix basis, data array[,] int order, data vector bounds) {
  if (kind == 1) return size(order) > 0 ? log_simplex(basis * u, order) : log_softmax(basis * u);
  real width = bounds[2] - bounds[1];
  return log([bounds[1] + width * inv_logit(u[1]), 1 - bounds[2] + width * inv_logit(-u[1])]');
}
