# The output of `code` in a new R process, in which `input` is the value given here.
in_new_process <- function(code, input = NULL, env = character()) {
  files <- replicate(3, tempfile())
  saveRDS(input, files[1])
  call <- bquote(saveRDS(local({
    library(cogeval)
    input <- readRDS(.(files[1]))
    .(substitute(code))
  }), .(files[2])))
  writeLines(deparse(call), files[3])
  stopifnot(system2(file.path(R.home("bin"), "Rscript"), shQuote(files[3]), env = env) == 0)
  readRDS(files[2])
}

grid_value <- function(data, model = GCM(), ...) {
  marginal_likelihood(model, data, method = "grid", ...)$log_ml
}

python <- function(code) {
  reticulate::py_run_string("import cogeval as ce")
  reticulate::py_eval(code)
}

# A delta-rule learner, with any of its arguments replaced.
learner <- function(predict = choose, adapt = learn, rate = prior_beta(2, 2), beta = prior_lognormal(-1, 1),
                    ...) {
  Model(list(rate = rate, beta = beta), predict, adapt, restart = "block", ...)
}
choose <- function(state, trial, beta) softmax(beta * state, trial$offered)
learn <- function(state, trial, rate) state + rate * trial$chosen * (trial$outcome - state)

# Blocks of choices between two arms, of which the second pays more.
bandit <- function(people = 2, blocks = 3, trials = 5) {
  frame <- expand.grid(trial = seq_len(blocks * trials), participant = seq_len(people))
  row <- seq_len(nrow(frame))
  right <- row %% 3 > 0
  cbind(frame,
    block = (frame$trial - 1) %/% trials, task = c("x", "é")[1 + row %% 2],
    response = c("left", "right")[1 + right], outcome = round(2 * right + 3 * sin(row))
  )
}
