#' The marginal likelihood of posterior draws from any sampler
#'
#' @param draws A matrix or data frame with a column for each parameter (and perhaps `chain`); an array of
#'   chains x draws x parameters; a `stanfit`, or its `as.array()`; a coda `mcmc` or `mcmc.list`, as from
#'   JAGS; or any draws object of the posterior package. They must hold the parameters and nothing derived
#'   from them. Of a `stanfit`, the parameters block is taken. Names that end in `__`, and JAGS's `deviance`,
#'   are left out.
#' @param log_density A function of one point, a vector named like the draws. It returns the log of likelihood
#'   times prior, with every constant and without Jacobians. It is only called on R's own thread.
#' @param lower,upper Bounds: one number for all parameters, one for each, or a vector named by parameter.
#' @param simplexes A list of vectors of the names or positions of parameters that sum to 1.
#' @param names The parameters' names. For draws that have their own, the ones to use, in this order.
#' @param vectorized Whether `log_density` takes many points at once, one a row: a data frame if `draws` is
#'   one, and a matrix otherwise.
#' @param method `"bridge"` or `"warp3"`.
#' @param name The model's name in tables.
#' @inheritParams benchmark
#' @return A [result][results] with `log_ml`, its standard `error`, and a `status`, `"ok"` or `"unreliable"`.
#' @references Meng and Wong (1996). Statistica Sinica, 6, 831-860.
#' @family evidence
#' @examples
#' # Two successes in ten trials, with a uniform prior: the marginal likelihood is 1 / 11.
#' draws <- cbind(theta = rbeta(2000, 3, 9))
#' bridge_sampler(draws, function(p) dbinom(2, 10, p["theta"], log = TRUE), lower = 0, upper = 1, seed = 1)
#' @export
bridge_sampler <- function(draws, log_density, lower = NULL, upper = NULL, simplexes = NULL, names = NULL,
                           vectorized = FALSE, method = "bridge", name = "model", seed = NULL) {
  if (!is.function(log_density)) fail("log_density must be a function of one point.")
  if (!isTRUE(vectorized) && !isFALSE(vectorized)) fail("vectorized must be TRUE or FALSE.")
  delegate("bridge_sampler",
    draws = plain_draws(draws), log_density = batch_density(log_density, vectorized, is.data.frame(draws)),
    lower = by_name(lower), upper = by_name(upper), vectorized = TRUE,
    simplexes = from_zero(simplexes)
  )
}

from_zero <- function(positions) {
  if (is.list(positions)) {
    return(lapply(unname(positions), from_zero))
  }
  if (is.numeric(positions)) positions - 1 else positions
}

# Python hands over all its points at once and R loops over them, which spares a crossing for each.
batch_density <- function(log_density, vectorized, as_frame) {
  one <- function(point) {
    value <- log_density(point)
    if (!is.numeric(value) || length(value) != 1) {
      fail("log_density must return one number, not a ", class(value)[1], " of length ", length(value), ".")
    }
    value
  }
  batch <- function(points, names) {
    colnames(points) <- names
    if (vectorized && as_frame) points <- as.data.frame(points)
    as.double(if (vectorized) log_density(points) else apply(points, 1, one))
  }
  bridge()$points_function(reticulate::r_to_py(batch, convert = TRUE))
}

# Named draws become a data frame, so that neither their names nor their chains are lost.
plain_draws <- function(draws) {
  if (inherits(draws, c("brmsfit", "stanreg"))) {
    fail("bridge_sampler takes draws. For a brmsfit, call marginal_likelihood(fit).")
  }
  if (inherits(draws, "stanfit")) {
    parameters <- plain_errors(reticulate::py_to_r(bridge()$stan_parameters(stan_code(draws))))
    draws <- rstan::extract(draws, intersect(parameters, draws@model_pars), permuted = FALSE)
  }
  if (inherits(draws, "draws")) {
    if (!is.null(stats::weights(draws))) fail("These draws are weighted. Resample them first.")
    as.data.frame(posterior::as_draws_df(draws))
  } else if (inherits(draws, c("mcmc", "mcmc.list"))) {
    chains <- stacked(lapply(coda::as.mcmc.list(draws), as.matrix))
    chains[names(chains) != "deviance"]
  } else if (length(dim(draws)) == 3 && !is.null(dimnames(draws)[[3]])) {
    # rstan and bayesplot put the chains second, and say so.
    stacked(asplit(draws, if (isTRUE(grepl("^chain", names(dimnames(draws))[2]))) 2 else 1))
  } else if (is.matrix(draws) && !is.null(colnames(draws))) {
    as.data.frame(draws)
  } else {
    if (is.atomic(draws)) unname(draws) else draws
  }
}

stacked <- function(chains) {
  chain <- rep(seq_along(chains), vapply(chains, nrow, 0L))
  data.frame(do.call(rbind, chains), .chain = chain, check.names = FALSE, row.names = NULL)
}
