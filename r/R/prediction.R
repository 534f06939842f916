#' Read the trials of a discrete-choice experiment
#'
#' @param source A path or a data frame, in CCOBRA's format or with the columns `participant`, `trial`, `task`
#'   and `response`. Syllogisms are recognised and get their short names, such as IA4 and Iac.
#'   Optional columns are `block`, `condition`, `count`, `feature_*`, `outcome` and `outcome_<option>`.
#'   A table without responses is a design.
#' @param participant,trial,task,response The names of these columns, if they have others.
#' @param options The column that lists each trial's options, parted by `|`. Without one, the options are all
#'   the responses that occur.
#' @param features Numbers that describe each trial: names of columns, by default those named `feature_*` or
#'   `dim_*`, or a path or data frame with a row for each task.
#' @param name The data set's name in results; by default the file's.
#' @return Trials for [benchmark()]; `tidy()` gives them as a data frame.
#' @examples
#' read_trials(data.frame(participant = 1:2, trial = 1, task = "lamp", response = c("on", "off")))
#' @export
read_trials <- function(source, participant = NULL, trial = NULL, task = NULL, response = NULL,
                        options = NULL, features = NULL, name = NULL) {
  delegate("read_trials")
}

#' Score how well models predict each person's responses
#'
#' Each model is trained on other people, and then predicts one person's responses trial by trial.
#'
#' @section Models in R:
#' A model is a function of the trial, or a list, environment or R6 object with the function `predict(trial)`
#' and, optionally, `fit(others)` and `adapt(trial, response)`. `others` is a data frame of the training
#' people's trials. `trial` is a list with `task`, `options`, `participant`, `trial`, `position`, `features`
#' and `extra`, which holds the block and the features by name, and in `adapt` also the outcomes.
#' `predict` returns an option, a vector of tied options, or probabilities named by option.
#'
#' Keep what the model learns with `<<-`. Each person gets a fresh copy of the fitted model, with its
#' environments and the global variables that these three functions assign. R's random numbers are seeded for
#' each person from `seed`. Models in R run one person after the other.
#'
#' @param trials Trials from [read_trials()], a path or a data frame.
#' @param models A model, or a vector or list of models whose names are their labels. A model is a built-in
#'   one's name, such as `"mfa"` or `"bound"`; a [Model()], whose parameters are estimated from the other
#'   people; a model in R as below; a data frame of predictions; `GCM()$as_predictor()`; or a list of models,
#'   which makes a portfolio. By default, the built-in baselines and theories that apply.
#' @param protocol Which of the person's own responses a model has seen when it predicts one: the earlier ones
#'   (`"adaption"`), none (`"prediction"`), all (`"coverage"`, in-sample) or all the others
#'   (`"loo-coverage"`).
#' @param folds Deal the people into this many folds, instead of leaving one out.
#' @param train Trials to train on instead. People in both data sets are left out of their own training.
#' @param same_people Whether equal ids in `train` and `trials` are the same people, if the data leave a
#'   doubt.
#' @param reveal Extra columns that models may see before the response, such as age.
#' @param probabilities Add each option's probability to the table of trials?
#' @param seed A whole number. The same seed gives the same result in R and Python, with any number of
#'   workers. By default it is drawn from R's generator, so [set.seed()] works too; the result records it.
#' @param workers How many local cores to use; all by default.
#' @param executor The address of a Dask scheduler, or a Dask client, to run on instead.
#' @return A [result][results] with a row for each model, and the further tables `participants`, `trials` and
#'   `differences`, among others.
#' @references Riesterer, Brand and Ragni (2019). Predictive modeling of individual human cognition: upper
#'   bounds and a new perspective on performance.
#' @examples
#' habit <- local({
#'   last <- "NVC"
#'   list(predict = function(trial) last, adapt = function(trial, response) last <<- response)
#' })
#' benchmark(simulated_reasoners(10), list(MFA = "mfa", Habit = habit), seed = 1)
#' @export
benchmark <- function(trials, models = NULL, protocol = "adaption", folds = NULL, train = NULL,
                      same_people = NULL, reveal = NULL, probabilities = FALSE, seed = NULL, workers = NULL,
                      executor = NULL) {
  delegate("benchmark", models = prediction_models(models))
}

#' Loss and accuracy of the networks by epoch
#'
#' @inheritParams benchmark
#' @param models Any of `"mlp"`, `"rnn"`, `"autoencoder"` and `"bound"`; the first three by default.
#' @param epochs How many epochs to train for.
#' @param test How many people to hold out; by default the study's share, 39 of 139.
#' @return A [result][results] with a row for each model, epoch, sample and metric.
#' @examples
#' \donttest{
#' plot(training_curves(simulated_reasoners(20), "mlp", epochs = 5, seed = 1))
#' }
#' @export
training_curves <- function(trials, models = NULL, epochs = 150, test = NULL, protocol = "adaption",
                            seed = NULL, workers = NULL, executor = NULL) {
  delegate("training_curves", models = by_name(models))
}
