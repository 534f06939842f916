// Many priors in one program, to compile once. A parameter has size 0 outside its own cases.
data {
  int which;
}
transformed data {
  int hierarchy = (which >= 3 && which <= 5) || which == 20;
}
parameters {
  vector[hierarchy || which == 21 || which == 17] mu;
  vector<lower=0>[which == 1 || which == 6 ? 3 : hierarchy || which == 17] s;
  vector<lower=0, upper=5>[which == 7] bounded;
  vector<lower=0.4, upper=0.7>[27 * (which == 2)] narrow;
  array[which == 7] simplex[3] p;
  array[which == 8 || which == 9] ordered[3] c;
  array[which == 8] positive_ordered[2] d;
  array[which == 10] sum_to_zero_vector[4] z;
  array[which == 11] unit_vector[3] u;
  array[which == 12] corr_matrix[2] R2;
  array[which == 12 || which == 13] corr_matrix[3] R3;
  array[which == 19] corr_matrix[4] R4;
  array[which == 19] cholesky_factor_corr[5] L5;
  array[which == 12 || which == 13] cholesky_factor_corr[3] L3;
  array[2 * (which == 14)] simplex[2] q;
  vector<lower=0, upper=100>[which == 15] a;
  vector<lower=a, upper=100>[which == 15] b;
  array[which == 16] cov_matrix[2] S;
  array[which == 16] cholesky_factor_cov[2] C;
  array[which == 18] row_stochastic_matrix[2, 3] rows_;
  array[which == 18] column_stochastic_matrix[3, 2] columns_;
}
transformed parameters {
  real lprior = 0;
  if (which == 5) lprior += student_t_lpdf(s | 3, mu, 2.5) - 1 * student_t_lccdf(0 | 3, mu, 2.5);
}
model {
  target += lprior;
  if (hierarchy) mu ~ normal(0, 1);
  if (which == 1) {
    s[1] ~ normal(0, 1);
    s[2] ~ cauchy(0, 5);
    s[3] ~ student_t(3, 0, 2.5);
  } else if (which == 2) {
    narrow[1] ~ std_normal();
    narrow[2] ~ normal(1, 0.7);
    narrow[3] ~ student_t(3, 2, 0.5);
    narrow[4] ~ cauchy(2, 0.5);
    narrow[5] ~ double_exponential(2, 0.5);
    narrow[6] ~ logistic(2, 0.5);
    narrow[7] ~ gumbel(2, 1.5);
    narrow[8] ~ skew_normal(1, 0.7, 3);
    narrow[9] ~ exp_mod_normal(1, 0.7, 3);
    narrow[10] ~ skew_double_exponential(2, 0.5, 0.2);
    narrow[11] ~ lognormal(1, 0.7);
    narrow[12] ~ chi_square(5);
    narrow[13] ~ inv_chi_square(5);
    narrow[14] ~ scaled_inv_chi_square(5, 2);
    narrow[15] ~ exponential(3);
    narrow[16] ~ gamma(4, 2);
    narrow[17] ~ inv_gamma(4, 9);
    narrow[18] ~ weibull(3, 2);
    narrow[19] ~ frechet(2, 1.5);
    narrow[20] ~ rayleigh(2);
    narrow[21] ~ loglogistic(3, 2);
    narrow[22] ~ pareto(0.1, 2);
    narrow[23] ~ pareto_type_2(-1, 3, 2);
    narrow[24] ~ beta(2, 6);
    narrow[25] ~ beta_proportion(0.2, 6);
    narrow[26] ~ uniform(-1, 4);
    narrow[27] ~ von_mises(2, 3);
  } else if (which == 3) {
    s[1] ~ normal(mu[1], 1) T[0, ];
  } else if (which == 4) {
    target += normal_lpdf(s | mu, 1) - log(Phi(mu[1]));
  } else if (which == 6) {
    target += normal_lpdf(s | 0, 1) - normal_lccdf(0 | 0, 1);
  } else if (which == 8) {
    c[1] ~ std_normal();
    d[1] ~ normal(0, 2);
  } else if (which == 9) {
    c[1] ~ normal([-1, 0, 2]', [1, 2, 1]');
  } else if (which == 10) {
    z[1] ~ normal([1, 0, 0, 0]', [1, 2, 1, 3]');
  } else if (which == 12) {
    R2[1] ~ lkj_corr(1);
    R3[1] ~ lkj_corr(2);
    L3[1] ~ lkj_corr_cholesky(1);
  } else if (which == 14) {
    q ~ dirichlet([2, 3]');
  } else if (which == 15) {
    a ~ uniform(0, 100);
    b ~ uniform(a, 100);
  } else if (which == 16) {
    S[1] ~ wishart(5, identity_matrix(2));
    C[1] ~ inv_wishart_cholesky(6, identity_matrix(2));
  } else if (which == 17) {
    log(s) ~ normal(0, 1);
    mu ~ normal(0, 1);
    mu ~ cauchy(1, 2);
  } else if (which == 19) {
    L5[1] ~ lkj_corr_cholesky(1);
  } else if (which == 20) {
    s ~ normal(mu, 1);
  }
}
