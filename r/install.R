# Installs the R package together with its Python side:
#
#   Rscript r/install.R
#
# Python goes into the virtual environment r-cogeval, where reticulate finds it. If RETICULATE_PYTHON is set,
# that Python is used instead, and gets cogeval only if it lacks it.

# Rscript writes each space in the script's path as ~+~.
script <- gsub("~[+]~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
if (is.na(script)) stop("Run this from a terminal, as Rscript r/install.R.", call. = FALSE)
package <- dirname(normalizePath(script))

run <- function(program, ...) {
  if (system2(program, shQuote(c(...))) != 0) stop(basename(program), " failed; see above.", call. = FALSE)
}

# Outside a session, R does not offer to make a personal library.
if (file.access(.libPaths()[1], 2) != 0) {
  personal <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
  dir.create(personal, recursive = TRUE, showWarnings = FALSE)
  .libPaths(personal)
}

needed <- c(
  reticulate = "1.41", generics = "0.1", knitr = "1.49", litedown = "0.5", jsonlite = "1.7", ggplot2 = "3.5"
)
lacking <- function() {
  Filter(\(name) !nzchar(system.file(package = name)) || packageVersion(name) < needed[name], names(needed))
}
if (length(lacking())) {
  if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)
  install.packages(lacking())
  if (length(lacking())) stop("Could not install ", toString(lacking()), "; see above.", call. = FALSE)
}

python <- Sys.getenv("RETICULATE_PYTHON")
own <- !nzchar(python)
if (own || system2(python, c("-I -c", shQuote("import cogeval")), stderr = FALSE) != 0) {
  project <- dirname(package)
  if (!file.exists(file.path(project, "setup.cfg"))) {
    stop("This copy came with an installed cogeval. Set RETICULATE_PYTHON to its Python.", call. = FALSE)
  }
  if (own) {
    found <- reticulate::virtualenv_starter(">=3.11", all = TRUE)
    if (!nrow(found)) stop("Install Python 3.11 or later, with its venv module.", call. = FALSE)
    # The oldest, since TensorFlow follows a new Python by months.
    reticulate::virtualenv_create("r-cogeval", found$path[order(found$version)[1]], packages = FALSE)
    python <- reticulate::virtualenv_python("r-cogeval")
  }
  run(python, "-m", "pip", "install", project)
}

# Building knits the vignette, which also shows that both sides work together.
Sys.setenv(RETICULATE_PYTHON = python)
setwd(tempdir())
r <- file.path(R.home("bin"), "R")
run(r, "CMD", "build", package)
run(r, "CMD", "INSTALL", "-l", .libPaths()[1], list.files(pattern = "^cogeval_.*[.]tar[.]gz$"))
message('Installed. In R, start with library(cogeval) and vignette("cogeval").')
