# A built table as LaTeX, HTML or Markdown. knitr lays it out; users' text is always escaped.

PAGE_ROWS <- 30
WRAP_CHARACTERS <- 40

# Replaces single characters, each at most once.
escaper <- function(...) {
  replacements <- c(...)
  function(text) {
    vapply(strsplit(gsub("[[:cntrl:]]+", " ", text), ""), function(characters) {
      paste(ifelse(characters %in% names(replacements), replacements[characters], characters), collapse = "")
    }, "")
  }
}

prefixed <- function(characters) {
  characters <- strsplit(characters, "")[[1]]
  stats::setNames(paste0("\\", characters), characters)
}

escape_latex <- escaper(
  prefixed("&%$#_{}"),
  "\\" = "\\textbackslash{}", "~" = "\\textasciitilde{}", "^" = "\\textasciicircum{}", "<" = "\\textless{}",
  ">" = "\\textgreater{}", "|" = "\\textbar{}", "[" = "{[}", "*" = "{*}", "-" = "{-}", "`" = "{}`",
  stats::setNames(
    c("$-$", "$\\times$", "$\\approx$", "$\\infty$", "\\textemdash{}", "\\dag{}", "\\ddag{}"),
    c("\u2212", "\u00d7", "\u2248", "\u221e", "\u2014", "\u2020", "\u2021")
  )
)

latex_page <- function(cells, table, caption, notes) {
  characters <- vapply(table$columns, \(column) max(nchar(column$cells), sum(nchar(column$header))), 0)
  align <- vapply(table$columns, \(column) if (column$numeric) "r" else "l", "")
  align[characters > WRAP_CHARACTERS] <- "p{18em}"
  width <- sum(pmin(characters, WRAP_CHARACTERS) + 2)
  size <- c("", "\\small", "\\footnotesize", "\\scriptsize")[findInterval(width, c(0, 68, 74, 80))]
  long <- nrow(cells) > PAGE_ROWS
  caption <- sprintf("\\caption{%s}\\label{tab:%s}", caption, table$name)
  body <- knitr::kable(cells, "latex", align = align, escape = FALSE, booktabs = TRUE, linesep = "", longtable = long)
  style <- paste0(size, "\\setlength{\\tabcolsep}{0.4em}")
  notes <- sprintf("{\\footnotesize\\raggedright\\noindent %s\\par}", notes)
  if (long) {
    body <- strsplit(body, "\n")[[1]]
    body <- append(body, "\\endhead", match("\\midrule", body))
    body <- append(body, c(paste(caption, "\\\\"), body[match("\\toprule", body) + 0:2], "\\endfirsthead"),
      after = match("\\toprule", body) - 1
    )
    c("% Needs \\usepackage{booktabs, longtable}", "\\begingroup", style, body, notes, "\\endgroup")
  } else {
    start <- c("% Needs \\usepackage{booktabs}", "\\begin{table}[htbp]", paste0(caption, "\\smallskip"), style)
    c(start, body, "\\par\\smallskip", notes, "\\end{table}")
  }
}

html_page <- function(cells, table, caption, notes) {
  c(
    "<!DOCTYPE html>", '<meta charset="utf-8">', sprintf("<title>%s</title>", caption), "<style>",
    "body { font-family: 'Times New Roman', serif; max-width: 50em; }",
    "table { border-collapse: collapse; border-block: 1px solid; }",
    "thead { border-bottom: 1px solid; }",
    "th, td { font-weight: normal; padding: 0.2em 0.6em; vertical-align: top; }",
    "caption { font-style: italic; text-align: left; padding-bottom: 0.5em; }",
    ".pad { visibility: hidden; white-space: pre; }", "</style>",
    knitr::kable(cells, "html", align = sides(table), escape = FALSE, caption = caption),
    sprintf("<p>%s</p>", notes)
  )
}

markdown_page <- function(cells, table, caption, notes) {
  c(sprintf("*%s*", caption), "", knitr::kable(cells, "pipe", align = sides(table)), rbind("", notes))
}

sides <- function(table) {
  vapply(table$columns, \(column) if (column$numeric) "r" else "l", "")
}

FORMATS <- list(
  tex = list(
    escape = escape_latex, italic = "\\textit{%s}", super = "\\textsuperscript{%s}", page = latex_page,
    hidden = \(text) sprintf("\\phantom{%s}", gsub(" ", "~", text))
  ),
  html = list(
    escape = escaper("&" = "&amp;", "<" = "&lt;", ">" = "&gt;"), italic = "<i>%s</i>", super = "<sup>%s</sup>",
    page = html_page, hidden = \(text) sprintf('<span class="pad">%s</span>', text)
  ),
  md = list(
    escape = escaper(prefixed("\\`*_[<&~^$@{}")), italic = "*%s*", super = "<sup>%s</sup>", page = markdown_page,
    hidden = \(text) strrep("\u2007", nchar(gsub("</?sup>|[^0-9]", "", text))) # a blank as wide as a digit
  )
)

render_table <- function(table, format) {
  styled <- function(runs) {
    paste(sprintf(rep_len(c("%s", format$italic), length(runs)), format$escape(runs)), collapse = "")
  }
  cells <- lapply(table$columns, function(column) {
    if (column$numeric) aligned(column$cells, format) else format$escape(column$cells)
  })
  names(cells) <- vapply(table$columns, \(column) styled(column$header), "")
  note <- paste(vapply(table$note, styled, ""), collapse = " ")
  marks <- sprintf(format$super, format$escape(names(table$footnotes)))
  notes <- c(note, paste(marks, format$escape(table$footnotes)))
  format$page(do.call(cbind, cells), table, format$escape(table$caption), notes)
}

# Numbers stand flush right, each followed by invisible glyphs that line up the decimal points.
aligned <- function(cells, format) {
  base <- sub("\\^.*", "", cells)
  raised <- sub("^[^^]*\\^?", "", cells)
  number <- function(base, raised) {
    paste0(format$escape(base), ifelse(nzchar(raised), sprintf(format$super, format$escape(raised)), ""))
  }
  padding <- number(lacking(sub("^(\\[[^,]*|[^0-9.]*[0-9]*)", "", base)), lacking(raised))
  paste0(number(base, raised), ifelse(nzchar(padding), format$hidden(padding), ""))
}

# For each text, the glyphs that it lacks to be as wide as every other, in any font.
lacking <- function(texts) {
  glyphs <- strsplit(gsub("[0-9]", "0", texts), "")
  padding <- rep("", length(texts))
  for (glyph in unique(unlist(glyphs))) {
    counts <- vapply(glyphs, \(own) sum(own == glyph), 0)
    padding <- paste0(padding, strrep(glyph, max(counts) - counts))
  }
  padding
}
