#' Bayes factors and individual-level prediction for cognitive models
#'
#' Every function converts its arguments and calls the function of the same name in the Python package
#' cogeval, so the same seed gives the same numbers in both languages.
#'
#' @section Python:
#' `Rscript r/install.R`, run in a clone of the project, installs the Python side into the virtual environment
#' `r-cogeval`, where reticulate finds it. To use another environment that has cogeval, set
#' `RETICULATE_PYTHON` to its interpreter before Python starts.
#'
#' @section Errors:
#' Errors from Python are plain R errors of class `cogeval_error`.
#'
#' @seealso [marginal_likelihood()], [Model()], [GCM()], [benchmark()], [results], `vignette("cogeval")`
#' @keywords internal
"_PACKAGE"

# Python modules, imported on first use: loading the package and reading saved results need no Python.
modules <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  # Declaring the import makes reticulate look for the environment r-cogeval, whoever starts Python.
  reticulate::import("cogeval", delay_load = list(environment = "r-cogeval"))
}

bridge <- function() {
  if (is.null(modules$bridge)) {
    path <- system.file("python", package = "cogeval")
    sys <- reticulate::import("sys")
    usual <- sys$path
    # reticulate first searches the working directory, where a folder named cogeval could get in the way.
    sys$path <- as.list(c(path, setdiff(usual, "")))
    on.exit(sys$path <- as.list(usual))
    modules$bridge <- tryCatch(
      reticulate::import("cogeval_r", convert = FALSE),
      python.builtin.ImportError = function(error) {
        fail(
          "The Python at ", reticulate::py_exe(), " cannot load cogeval (", reticulate::py_str(error), "). ",
          "Run `Rscript r/install.R` in a clone of cogeval, or set RETICULATE_PYTHON to a Python that ",
          "has it; then restart R."
        )
      }
    )
  }
  modules$bridge
}
