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
