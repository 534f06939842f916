# Publication tables and figures from cogeval's CSV files, in R alone:
#
#   Rscript tables.R DIR
#
# DIR is an export folder, or a folder of them. Each gets r/tables (LaTeX, HTML and Markdown) and r/figures
# (PDF and PNG). Needs the packages jsonlite, knitr and ggplot2, but neither Python nor the cogeval package.

if (!l10n_info()$`UTF-8`) invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))

directory <- commandArgs(trailingOnly = TRUE)
if (length(directory) != 1 || !dir.exists(directory)) {
  stop("Usage: Rscript tables.R DIR, where DIR is a folder that cogeval has written.", call. = FALSE)
}
absent <- Filter(function(name) !requireNamespace(name, quietly = TRUE), c("jsonlite", "knitr", "ggplot2"))
if (length(absent)) stop("First run install.packages(", deparse(absent), ") in R.", call. = FALSE)

# Rscript writes each space in the script's path as ~+~.
script <- gsub("~[+]~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
here <- dirname(normalizePath(script))
declared <- jsonlite::read_json(file.path(here, "..", "data", "tables.json"))
for (part in list.files(file.path(here, "tables"), "[.]R$", full.names = TRUE)) source(part)

write_exports(directory, declared)
