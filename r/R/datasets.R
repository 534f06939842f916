#' Category data of the attention study
#'
#' Counts of A and B responses to 16 stimuli that vary in angle and size, under four category structures.
#'
#' @param condition `"angle"`, `"criss-cross"`, `"diagonal"` or `"size"`; all four by default.
#' @return Category data, as from [read_categories()].
#' @references Nosofsky (1989). Perception & Psychophysics, 45, 279-290.
#' @examples
#' head(tidy(nosofsky1989("angle")))
#' @export
nosofsky1989 <- function(condition = NULL) {
  delegate("datasets.nosofsky1989")
}

#' The responses of 139 people to all 64 syllogisms
#'
#' The file, which is distributed with CCOBRA, is looked for in the folder named by the environment variable
#' `COGEVAL_DATA`, then in the cache, and is otherwise downloaded. Set that variable before Python starts.
#'
#' @return Trials, as from [read_trials()].
#' @examplesIf interactive()
#' ragni2016()
#' @export
ragni2016 <- function() {
  delegate("datasets.ragni2016")
}

#' Simulated responses to syllogisms
#'
#' Each simulated reasoner follows a theory or logic, prefers one direction of conclusion, and sometimes
#' guesses.
#'
#' @param people How many reasoners.
#' @param trials Trials a person: the 64 tasks in a random order, repeated as needed.
#' @param seed A whole number. The same seed gives the same data.
#' @param individual If `FALSE`, everyone responds independently from the same probabilities for a task.
#' @return Trials, as from [read_trials()], which every result labels as simulated.
#' @examples
#' simulated_reasoners(10, seed = 1)
#' @export
simulated_reasoners <- function(people = 40, trials = 64, seed = 0, individual = TRUE) {
  delegate("datasets.simulated_reasoners")
}
