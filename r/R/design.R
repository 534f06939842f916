#' The Bayes factor over a range of one setting
#'
#' @param models A named list of two or more models as in [marginal_likelihood()]; the first is the baseline.
#' @param setting An argument of the models or of their priors, with dots between: `"rate"`, `"beta.sigma"`,
#'   `"attention.presentations"`; or a number in a Stan program's data. It changes in every model that has it,
#'   or in one that is named first: `"Learner.rate"`.
#' @param values A vector of numbers, or a list of priors.
#' @param method As in [marginal_likelihood()]. By default the grid for small GCMs, and otherwise each model's
#'   own.
#' @inheritParams marginal_likelihood
#' @return A [result][results] with a row for each value and rival.
#' @family workflow
#' @examples
#' models <- list(GCM = GCM(), GCM_opt = GCM(attention = OptimalAttention(10)))
#' sensitivity(models, nosofsky1989("size"), "attention.presentations", c(1, 10, 100))
#' @export
sensitivity <- function(models, data, setting, values, method = NULL, seed = NULL, workers = NULL,
                        executor = NULL, time_limit = NULL) {
  delegate("sensitivity",
    models = evidence_models(models, data), data = stan_data(data),
    values = if (is.object(values)) values else unname(values)
  )
}

#' Simulate data from a model
#'
#' `simulate(model, design)` draws parameters from the model's priors, and responses from those.
#'
#' @param object,model A [Model()], [GCM()], [StanModel()] or Stan program.
#' @param ... The `design`, since the generic's second argument has another meaning.
#' @param design Data as the model takes them, whose responses are absent or ignored.
#' @param trials For a GCM, how often each person sees each stimulus: one number, or one for each. By default
#'   as in `design`.
#' @param participants People in each condition. By default those of `design`.
#' @param parameters True values by name, each one number or one for each person; the others come from their
#'   priors. Or a result of [fit()][fit.cogeval_object] to draw them all from.
#' @param environment For a [Model()], a function of `trial` (with `trial$chosen`) that returns an outcome for
#'   each row, or a named list of outcome columns. R's random numbers, such as [rnorm()], follow from `seed`.
#'   If it also lists `rng`, it gets NumPy's generator, whose draws are the same as in Python. Without it,
#'   outcomes come from the design's columns `outcome_<option>`.
#' @inheritParams benchmark
#' @return Data for any function, labelled as simulated, with the values behind them in the table
#'   `true_parameters`.
#' @family workflow
#' @examples
#' simulate(GCM(), nosofsky1989("size"), trials = 4, participants = 10, seed = 1)
#' @exportS3Method stats::simulate
simulate.cogeval_object <- function(object, ..., design = ..1, trials = NULL, participants = NULL,
                                    parameters = NULL, environment = NULL, seed = NULL, model = object) {
  if (...length() != missing(design) || any(nzchar(...names()))) {
    fail("Call simulate(model, design), with its other arguments by name.")
  }
  delegate("simulate", model = evidence_model(model, design), .more = plan(design, parameters, environment))
}

#' @rdname simulate.cogeval_object
#' @exportS3Method stats::simulate
simulate.character <- simulate.cogeval_object

plan <- function(design, parameters, environment) {
  parameters <- if (is.data.frame(parameters)) as.list(parameters) else by_name(parameters)
  list(design = stan_data(design), parameters = parameters, environment = model_function(environment))
}

#' How well fitting finds the true parameters
#'
#' Simulates a planned experiment, fits the model to it, and sets the estimates against the true values.
#'
#' @param model A model as in [simulate()][simulate.cogeval_object]; `list(Name = model)` gives it a name.
#' @param simulations Experiments. By default as many as give 100 fits: each person is one if people are
#'   separate.
#' @inheritParams simulate.cogeval_object
#' @inheritParams fit.cogeval_object
#' @return A [result][results] with each parameter's `correlation` of estimates with true values, their `bias`
#'   and `rmse`, and the `coverage` of the 95% intervals. The table `recovered` has every estimate.
#' @references Wilson and Collins (2019). eLife, 8, e49547.
#' @family workflow
#' @examples
#' coin <- Model(list(bias = prior_beta(2, 2)), function(bias) list(yes = bias, no = 1 - bias))
#' design <- data.frame(options = "yes|no", count = 200)
#' parameter_recovery(coin, design, participants = 10, simulations = 1, seed = 1)
#' @export
parameter_recovery <- function(model, design, trials = NULL, participants = NULL, parameters = NULL,
                               environment = NULL, simulations = NULL, method = "bayes", seed = NULL,
                               workers = NULL, executor = NULL) {
  delegate("parameter_recovery",
    model = evidence_models(model, design), .more = plan(design, parameters, environment)
  )
}

#' How often the Bayes factor finds the true model
#'
#' Simulates a planned experiment under each rival. The evidence is that of all people of a condition
#' together.
#'
#' @param models A named list of two or more models, equally probable beforehand.
#' @param parameters As in [simulate()][simulate.cogeval_object], for each model that has those parameters; or
#'   a list of such lists or fits, named by model.
#' @param participants People in each condition: one sample size, or several to compare. By default those of
#'   `design`.
#' @param simulations Experiments under each model, at each sample size.
#' @param threshold The Bayes factor, above 1, from which the table `power` counts evidence as compelling or
#'   misleading.
#' @param time_limit Seconds after which no further simulation starts. The result has those that are finished:
#'   equally many for each model and sample size, and one at least.
#' @inheritParams simulate.cogeval_object
#' @inheritParams sensitivity
#' @return A [result][results] with the tables `recovery`, `power`, `calibration` and `simulations`. In
#'   `power`, `compelling` is the share of experiments whose Bayes factor reaches the threshold for the true
#'   model over every rival, and `misleading` for a rival over the true model.
#' @family workflow
#' @examples
#' rivals <- list(exemplar = GCM(), prototype = GCM(prototype = TRUE))
#' model_recovery(rivals, nosofsky1989("criss-cross"), trials = 20, simulations = 3, seed = 1)
#' @export
model_recovery <- function(models, design, trials = NULL, participants = NULL, parameters = NULL,
                           environment = NULL, simulations = 100, threshold = 10, method = NULL, seed = NULL,
                           workers = NULL, executor = NULL, time_limit = NULL) {
  if (has_names(parameters) && all(names(parameters) %in% names(models))) {
    parameters <- lapply(parameters, by_name)
  }
  delegate("model_recovery",
    models = evidence_models(models, design), .more = plan(design, parameters, environment)
  )
}
