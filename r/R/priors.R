#' Priors on one number
#'
#' Proper distributions for any parameter of a [Model()] or [GCM()]. With two dimensions, such a prior on a
#' GCM's `attention` is a prior on the first one's weight.
#'
#' @param lower,upper The lowest and the highest value. A normal or Cauchy prior is truncated there.
#' @param shape,rate The gamma distribution's parameters; its mean is `shape / rate`.
#' @param mu,sigma The mean and standard deviation; for `prior_lognormal()`, of the logarithm.
#' @param location,scale The Cauchy distribution's median, and how far from it half of its mass lies.
#' @param a,b The beta distribution's parameters; its mean is `a / (a + b)`.
#' @param values Increasing values of the parameter.
#' @param densities The density at each value, up to a factor. It is linear between them and zero outside.
#' @return A prior.
#' @family priors
#' @examples
#' GCM(c = prior_gamma(2, 1), attention = prior_beta(8, 2))
#' prior_uniform(0, 5)
#' prior_lognormal(0, 0.5)
#' prior_normal(0, 1, lower = 0)
#' prior_tabulated(c(0, 0.8, 1), c(0, 7, 0))
#' @export
prior_uniform <- function(lower = 0, upper = 1) {
  delegate("priors.Uniform")
}

#' @rdname prior_uniform
#' @export
prior_normal <- function(mu = 0, sigma = 1, lower = NULL, upper = NULL) {
  delegate("priors.Normal")
}

#' @rdname prior_uniform
#' @export
prior_cauchy <- function(location = 0, scale = 1, lower = NULL, upper = NULL) {
  delegate("priors.Cauchy")
}

#' @rdname prior_uniform
#' @export
prior_gamma <- function(shape, rate) {
  delegate("priors.Gamma")
}

#' @rdname prior_uniform
#' @export
prior_lognormal <- function(mu = 0, sigma = 1) {
  delegate("priors.LogNormal")
}

#' @rdname prior_uniform
#' @export
prior_beta <- function(a, b) {
  delegate("priors.Beta")
}

#' @rdname prior_uniform
#' @export
prior_tabulated <- function(values, densities) {
  delegate("priors.Tabulated", values = unname(values), densities = unname(densities))
}

#' Priors on weights that sum to 1
#'
#' For `attention` and `bias` in [GCM()], or in a [Model()] with an `alpha` for each weight. `prior_ordered()`
#' is a Dirichlet prior confined to weights in a given order, and normalised there.
#'
#' @param alpha The concentration: one number for all weights, or one for each. 1 is uniform.
#' @param order Dimensions (categories, for a bias) from the largest weight down, by name or by position.
#'   Those left out are free. A list of such vectors makes them hold together. By default, the order of the
#'   data.
#' @return A prior.
#' @family priors
#' @examples
#' prior_dirichlet(c(4, 1, 1))
#' GCM(attention = prior_ordered(c("size", "angle")))
#' @export
prior_dirichlet <- function(alpha = 1) {
  delegate("priors.Dirichlet")
}

#' @rdname prior_dirichlet
#' @export
prior_ordered <- function(order = NULL, alpha = 1) {
  delegate("priors.Ordered")
}

#' A mixture of priors
#'
#' @param components A list of anything that the parameter takes: priors, and fixed values as point masses.
#' @param weights Their probabilities, in the same order and up to a factor. Equal by default.
#' @return A prior.
#' @family priors
#' @examples
#' prior_mixture(list(prior_beta(20, 2), prior_beta(2, 20), 0.5), c(1, 1, 2))
#' @export
prior_mixture <- function(components, weights = NULL) {
  delegate("priors.Mixture")
}
