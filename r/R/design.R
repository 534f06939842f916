#' The Bayes factor over a range of one setting
#'
#' @param models A named list of two or more [GCM()]s; the first is the baseline.
#' @param setting An argument of the models or of their priors, with dots between:
#'   `"attention.presentations"`, `"c.upper"`, `"gamma"`. It changes in every model that has it, or in one
#'   that is named first: `"GCM_opt.c"`.
#' @param values A vector of numbers, or a list of priors.
#' @param method As in [marginal_likelihood()]. By default the grid up to three parameters, and the bridge
#'   beyond.
#' @inheritParams fit.cogeval_object
#' @return A [result][results] with a row for each value and rival.
#' @family GCM functions
#' @examples
#' models <- list(GCM = GCM(), GCM_opt = GCM(attention = OptimalAttention(10)))
#' sensitivity(models, nosofsky1989("size"), "attention.presentations", c(1, 10, 100))
#' @export
sensitivity <- function(models, data, setting, values, method = NULL, seed = NULL, workers = NULL,
                        executor = NULL) {
  delegate("sensitivity", values = if (is.object(values)) values else unname(values))
}

#' Simulate category data from a GCM
#'
#' `simulate(model, design)` draws parameters from the model's priors, and responses from those.
#'
#' @param object,model A [GCM()].
#' @param ... The `design`, since the generic's second argument has another meaning.
#' @param design The stimuli and their training, as category data, a path or a data frame. It needs no
#'   responses.
#' @param trials How often each person sees each stimulus: one number, or one for each. By default as in
#'   `design`.
#' @param participants People in each condition. By default those of `design`.
#' @inheritParams benchmark
#' @return Category data labelled as simulated, with the parameters behind them in the table
#'   `true_parameters`.
#' @family GCM functions
#' @examples
#' simulate(GCM(), nosofsky1989("size"), trials = 4, participants = 10, seed = 1)
#' @exportS3Method stats::simulate
simulate.cogeval_object <- function(object, ..., design = ..1, trials = NULL, participants = NULL,
                                    seed = NULL, model = object) {
  if (...length() != missing(design) || any(nzchar(...names()))) {
    fail("Call simulate(model, design), with trials, participants and seed by name.")
  }
  delegate("simulate")
}

#' How often the Bayes factor finds the true model
#'
#' Simulates a planned experiment under each rival. The evidence is that of all people of a condition
#' together.
#'
#' @param models A named list of two or more [GCM()]s, equally probable beforehand.
#' @param simulations Experiments under each model.
#' @inheritParams simulate.cogeval_object
#' @inheritParams sensitivity
#' @return A [result][results] with the tables `recovery`, `calibration` and `simulations`.
#' @family GCM functions
#' @examples
#' rivals <- list(exemplar = GCM(), prototype = GCM(prototype = TRUE))
#' model_recovery(rivals, nosofsky1989("criss-cross"), trials = 20, simulations = 3, seed = 1)
#' @export
model_recovery <- function(models, design, trials = NULL, participants = NULL, simulations = 100,
                           method = NULL, seed = NULL, workers = NULL, executor = NULL) {
  delegate("model_recovery")
}
