#' Write a result as CSV files, and read it back
#'
#' The tidy CSV files keep full precision. `run.json` beside them records the seed, settings and versions.
#'
#' @param result A [result][results].
#' @param directory A folder. `read_results()` also reads one that a `cogeval` command has written.
#' @param overwrite Replace another run's results?
#' @return `write_results()` gives the folder's path, invisibly; `read_results()` gives the result.
#' @examples
#' folder <- write_results(benchmark(simulated_reasoners(10), "mfa", seed = 1), tempfile())
#' read_results(folder)
#' @export
write_results <- function(result, directory, overwrite = FALSE) {
  invisible(delegate("write_results"))
}

#' @rdname write_results
#' @export
read_results <- function(directory) {
  delegate("read_results")
}

#' A publication table in APA 7 style
#'
#' No digit is shown that the error does not support, and unreliable values are marked.
#'
#' @inheritParams write_results
#' @param path A file ending in `.tex`, `.docx`, `.html` or `.md`. Without it, the table is returned as text.
#' @param table Another table than the main one, such as `"evidence"` or `"differences"`.
#' @param format `"latex"`, `"word"`, `"html"` or `"markdown"`. By default the one that `path` names. Without
#'   a path it is Markdown, or LaTeX while knitting to PDF.
#' @return The path, invisibly; or the text, which prints as it is and becomes a table in knitr and Quarto.
#' @examples
#' result <- benchmark(simulated_reasoners(10), c("mfa", "random"), seed = 1)
#' apa_table(result)
#' apa_table(result, tempfile(fileext = ".tex"), table = "differences")
#' @export
apa_table <- function(result, path = NULL, table = NULL, format = NULL) {
  if (!is.null(path)) {
    return(invisible(delegate("apa_table")))
  }
  if (is.null(format) && isTRUE(getOption("knitr.in.progress")) && knitr::is_latex_output()) format <- "latex"
  structure(delegate("apa_table"), class = c("cogeval_table", "character"))
}

#' @export
print.cogeval_table <- function(x, ...) {
  cat(x)
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.cogeval_table <- function(x, ...) { # nolint
  dependency <- function(name) structure(list(name = name), class = "latex_dependency")
  packages <- lapply(c("booktabs", "longtable"), dependency)
  x <- sub("^[*][*]Table 1[*][*]\n", "", x) # a document has several
  knitr::asis_output(paste0("\n", x, "\n"), meta = if (knitr::is_latex_output()) packages, cacheable = TRUE)
}

#' Draw a result's figure
#'
#' Figures are colour-blind safe and sized for a journal's column. On the current graphics device the figure
#' is an image; give `path` for a vector file.
#'
#' @param x,result A [result][results], or category data.
#' @param path A file ending in `.pdf`, `.svg` or `.png`, to write instead of drawing.
#' @param figure Another figure than the main one, such as `"densities"` or `"by_task"`.
#' @param ... Must be empty.
#' @return The result, invisibly.
#' @examples
#' plot(nosofsky1989("angle"))
#' plot(nosofsky1989("angle"), tempfile(fileext = ".pdf"))
#' @export
plot.cogeval_result <- function(x, path = NULL, figure = NULL, ..., result = x) {
  if (...length()) fail("plot() takes a result, path and figure, and no further arguments.")
  if (!is.null(path)) {
    invoke(NULL, "plot", list(result, path, figure = figure))
    return(invisible(result))
  }
  size <- as.integer(grDevices::dev.size("in") * 300)
  pixels <- plain_errors(reticulate::py_to_r(bridge()$pixels(to_python(result), figure, size[1], size[2])))
  grid::grid.newpage()
  grid::grid.raster(pixels)
  invisible(result)
}

#' Write a report
#'
#' One self-contained HTML page with the finding, tables, figures, diagnostics and a methods paragraph.
#'
#' @inheritParams write_results
#' @param path A file ending in `.html`.
#' @return The path, invisibly.
#' @examples
#' result <- benchmark(simulated_reasoners(10), c("mfa", "random"), seed = 1)
#' write_report(result, tempfile(fileext = ".html"))
#' @export
write_report <- function(result, path) {
  invisible(delegate("write_report"))
}
