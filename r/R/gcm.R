#' Read a categorization experiment
#'
#' The standard columns are `stimulus`, coordinates `dim_*`, `category` (the label in training; missing for a
#' transfer item), and either counts `n_<category>` or, with one row a trial, `response`. Optional are
#' `condition`, `participant`, an exemplar's relative `frequency`, and its probabilities of each label,
#' `feedback_<category>`. A table without responses is a design for [simulate()][simulate.cogeval_object].
#'
#' @param source A path or a data frame.
#' @param stimuli A path or data frame with the coordinates and training of the stimuli, if `source` only
#'   names them.
#' @param stimulus,category,response,condition,participant,frequency These columns, if they have other names.
#' @param dimensions The columns of coordinates.
#' @param counts The columns of counts, named after their categories or given as `c(category = "column")`.
#' @param name The data set's name in results; by default the file's.
#' @return Category data, which have the methods of a [result][results]. `x$select(condition, participant)`
#'   takes a part of them.
#' @family GCM functions
#' @examples
#' counts <- data.frame(
#'   stimulus = 1:3, size = 0:2, category = c("A", NA, "B"), n_A = c(9, 5, 2), n_B = c(1, 5, 8)
#' )
#' read_categories(counts, dimensions = "size")
#' @export
read_categories <- function(source, stimuli = NULL, stimulus = NULL, dimensions = NULL, category = NULL,
                            counts = NULL, response = NULL, condition = NULL, participant = NULL,
                            frequency = NULL, name = NULL) {
  delegate("read_categories", counts = by_name(counts))
}

#' The generalized context model
#'
#' A number fixes a parameter, and a prior frees it.
#'
#' @param r,p The Minkowski metric (1 city-block, 2 Euclidean) and the gradient (1 exponential, 2 Gaussian).
#' @param c Sensitivity, in the units of the data: similarity is `exp(-c d^p)`. The default prior does not
#'   depend on those units.
#' @param attention The dimensions' weights, in order or by name; `"equal"`; or a prior such as
#'   [prior_ordered()] or [OptimalAttention()]. Uniform on the simplex by default. With two dimensions, also
#'   the first one's weight or a prior on it.
#' @param bias The categories' weights, given like `attention`; equal by default.
#' @param gamma Response determinism.
#' @param prototype Compare stimuli with each category's mean instead of its exemplars?
#' @param people `"separate"` for a model of each person, `"pooled"` for one set of parameters, or
#'   `"hierarchical"` for people who vary around a group's.
#' @param spread For a hierarchical model, the standard deviation between people of each parameter on its log
#'   or logit scale.
#' @param lapse The probability, from 0 to 1, that a response is a uniform guess among the categories.
#' @return A model. `model$as_predictor(stimuli)` makes it one for [benchmark()].
#' @references Nosofsky (1986). Journal of Experimental Psychology: General, 115, 39-57.
#' @family GCM functions
#' @examples
#' GCM(r = 1, c = prior_uniform(0, 5))
#' @export
GCM <- function(r = 2, p = 1, c = NULL, attention = NULL, bias = NULL, gamma = 1, prototype = FALSE,
                people = "separate", spread = NULL, lapse = 0) {
  delegate("GCM", attention = by_name(attention), bias = by_name(bias))
}

#' Optimal attention as a prior
#'
#' The posterior of an ideal learner who starts with uniform attention and sees the exemplars with their
#' labels.
#'
#' @param presentations How often the learner sees each exemplar: one number, one for each stimulus in the
#'   order of the data, or a vector named by stimulus.
#' @param c The learner's sensitivity, in the units of the data. The default does not depend on those units.
#' @param r,p The learner's metric and gradient: the model's where it fixes them, and required otherwise.
#' @return A prior for the `attention` of [GCM()].
#' @references Vanpaemel and Lee (2012). Psychonomic Bulletin & Review, 19, 1047-1056.
#' @family priors
#' @examples
#' GCM(r = 2, p = 2, attention = OptimalAttention(presentations = 64, c = 3))
#' @export
OptimalAttention <- function(presentations, c = NULL, r = NULL, p = NULL) {
  delegate("OptimalAttention")
}
