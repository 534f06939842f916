#' @importFrom generics fit
#' @export
generics::fit

#' Fit models
#'
#' Fits each condition, and each person unless the model says otherwise.
#'
#' @param object,models A model as in [marginal_likelihood()], or a named list of them. With maximum
#'   likelihood, every nested pair gets a likelihood-ratio test. For `predict()`, the fit of a [GCM()].
#' @param method `"bayes"` for the posterior, with predictive checks and PSIS-LOO; or `"mle"` for maximum
#'   likelihood, with AIC and BIC.
#' @param draws,chains Posterior draws in each chain, and the number of chains.
#' @param starts Starting points of the search for the maximum.
#' @param newdata A path or data frame with the coordinates of new stimuli.
#' @inheritParams marginal_likelihood
#' @inheritParams StanModel
#' @return A [result][results] with a row for each parameter. `tidy(x, "draws")` gives the posterior draws,
#'   `tidy(x, "checks")` the predictive checks, and `x$loo()` PSIS-LOO. For a GCM, `predict(x, stimuli)` gives
#'   each category's probability for new stimuli.
#' @family workflow
#' @examples
#' fitted <- fit(GCM(r = 2, p = 2, bias = prior_dirichlet()), nosofsky1989("size"), method = "mle", seed = 1)
#' fitted
#' predict(fitted, data.frame(dim_1 = 1, dim_2 = 1))
#' @export
fit.cogeval_object <- function(object, data, method = "bayes", draws = 1000, chains = 4, starts = 10,
                               improper = NULL, prior_data = NULL, seed = NULL, workers = NULL,
                               executor = NULL, ..., models = object) {
  if (missing(data)) fail("The argument data is missing.")
  delegate("fit",
    models = evidence_models(models, data), data = stan_data(data), prior_data = stan_data(prior_data),
    .more = sampler_arguments(...)
  )
}

#' @rdname fit.cogeval_object
#' @export
fit.list <- fit.cogeval_object

#' @rdname fit.cogeval_object
#' @export
fit.character <- fit.cogeval_object

#' @rdname fit.cogeval_object
#' @exportS3Method stats::predict
predict.cogeval_result <- function(object, newdata, ...) {
  invoke(object, "predict", list(newdata, ...))
}
