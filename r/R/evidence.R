#' The log marginal likelihood of a model
#'
#' Integrates the likelihood over the prior, keeping every constant. A prior that visibly does not integrate
#' to 1 is corrected or refused.
#'
#' @param model A [Model()], [GCM()] or [StanModel()]; the path of a Stan program, Stan code, a `brmsfit`, or
#'   a `stanfit`. A fit stands for its code, which is compiled by CmdStan and sampled again.
#' @param data Trials for a Model and category data for a GCM, as read or as a path or data frame. For Stan, a
#'   list or a JSON file, or a list with one for each person; a `stanfit` needs it too, as it does not keep
#'   its own. A `brmsfit` needs none.
#' @param method `"bridge"`, `"warp3"`, `"emcee"`, `"importance"`, `"grid"`, `"nested"` or `"smc"`. By default
#'   `"importance"` for a Model, and `"bridge"` for the others.
#' @param name The model's name in tables.
#' @param tolerance,max_draws,chains The chains run until the standard error is below `tolerance`, or
#'   `max_draws` are spent in all.
#' @param time_limit Seconds for the whole call, shared between models and people. Each gets its first round
#'   however long that takes; one that is then stopped early has the error reached so far, and `timed_out` in
#'   its row.
#' @param improper Parameters of a Stan program whose improper priors every rival shares.
#' @param prior_data The data that switch a Stan program's likelihood off, such as `list(prior_only = 1)` for
#'   brms. The prior's mass is then estimated and divided out.
#' @param program The Stan file of a fit from Python's cmdstanpy, if it cannot be found by its name.
#' @inheritParams benchmark
#' @inherit bridge_sampler return references
#' @family evidence
#' @examples
#' marginal_likelihood(GCM(), nosofsky1989("size"), method = "grid")
#' \donttest{
#' code <- "data { int N; int k; } parameters { real<lower=0, upper=1> p; } model { k ~ binomial(N, p); }"
#' marginal_likelihood(code, list(N = 10, k = 2), seed = 1)
#' }
#' @export
marginal_likelihood <- function(model, data = NULL, method = NULL, name = NULL, tolerance = 0.01,
                                max_draws = 100000, chains = 4, improper = NULL, prior_data = NULL,
                                program = NULL, seed = NULL, workers = NULL, executor = NULL,
                                time_limit = NULL) {
  delegate("marginal_likelihood",
    model = evidence_model(model, data), data = stan_data(data), prior_data = stan_data(prior_data),
    name = if (is.null(name)) fit_name(model) else name
  )
}

#' The Bayes factor of one model over another
#'
#' Results from different data, or with different improper priors, are refused.
#'
#' @param first,second Results of [marginal_likelihood()] or [bridge_sampler()].
#' @param same_data Vouches for observations that the programs only code differently.
#' @return A [result][results] with `log_bf` (`first` over `second`), its standard `error`, and a `status`.
#' @family evidence
#' @examples
#' data <- nosofsky1989("size")
#' free <- marginal_likelihood(GCM(), data, method = "grid", name = "Free")
#' equal <- marginal_likelihood(GCM(attention = "equal"), data, method = "grid", name = "Equal")
#' bayes_factor(free, equal)$log_bf
#' @export
bayes_factor <- function(first, second, same_data = FALSE) {
  delegate("bayes_factor")
}

#' Bayes factors and posterior probabilities of rival models
#'
#' @param models A named list. Each element is a model as in [marginal_likelihood()], or `list(model, data)`
#'   for one with data of its own. For `compare()`, all may instead be finished marginal likelihoods.
#' @param prior_probabilities Positive weights, by name or in order. Equal by default.
#' @param baseline The name of the model in the Bayes factors' denominator; the first by default.
#' @param same_data Vouches for observations that the programs only code differently.
#' @param families A named list of the models in each family, such as `list(learns = c("Delta", "Decay"))`,
#'   for the table `inclusion`.
#' @inheritParams marginal_likelihood
#' @return A [result][results] with a row for each model, and each condition and person. Where people are
#'   separate, `x$total()` has them together, and `tidy(x, "prevalence")` each model's share of the
#'   population.
#' @family evidence
#' @examples
#' compare(list(GCM = GCM(), Prototype = GCM(prototype = TRUE)), nosofsky1989("size"), method = "grid")
#' @export
compare <- function(models, data = NULL, prior_probabilities = NULL, baseline = NULL, same_data = FALSE,
                    method = NULL, tolerance = 0.01, max_draws = 100000, chains = 4, improper = NULL,
                    prior_data = NULL, seed = NULL, workers = NULL, executor = NULL, time_limit = NULL,
                    families = NULL) {
  delegate("compare",
    models = evidence_models(models, data), data = stan_data(data), prior_data = stan_data(prior_data),
    families = if (length(families)) lapply(families, unname)
  )
}

#' Check marginal likelihoods and Bayes factors across samplers
#'
#' @param methods Which of the methods of [marginal_likelihood()] to use; all that apply by default.
#' @inheritParams compare
#' @return A [result][results] with each estimate by each method, and its standardised difference `z` from the
#'   reference. Its table `verdict` says whether the samplers agree and what checked the normalisation.
#' @family evidence
#' @examples
#' validate(GCM(), nosofsky1989("size"), methods = c("grid", "importance"), seed = 1)
#' @export
validate <- function(models, data = NULL, methods = NULL, baseline = NULL, tolerance = 0.01,
                     max_draws = 100000, chains = 4, improper = NULL, prior_data = NULL, seed = NULL,
                     workers = NULL, executor = NULL, time_limit = NULL) {
  delegate("validate",
    models = evidence_models(models, data), data = stan_data(data), prior_data = stan_data(prior_data)
  )
}
