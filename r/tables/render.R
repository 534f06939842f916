# A built table as LaTeX, HTML or Markdown. knitr lays it out; users' text is always escaped.

PAGE_ROWS <- 30
WRAP_CHARACTERS <- 40

LATEX <- stats::setNames(
  c(
    "\\textbackslash{}", "\\textasciitilde{}", "\\textasciicircum{}", "\\textless{}", "\\textgreater{}",
    "\\textbar{}", "{[}", "{*}", "{}`", "{}-", "$-$", "$\\times$", "$\\approx$", "$\\infty$",
    "\\textemdash{}", "\\dag{}", "\\ddag{}", "\\textsuperscript{2}"
  ),
  strsplit("\\~^<>|[*`-\u2212\u00d7\u2248\u221e\u2014\u2020\u2021\u00b2", "")[[1]]
)

# Replaces each character that `pattern` matches by its entry in `named`, or else puts a backslash before it.
escaper <- function(pattern, named = character()) {
  function(text) {
    text <- gsub("[[:cntrl:]]+", " ", text)
    found <- gregexpr(pattern, text, perl = TRUE)
    regmatches(text, found) <- lapply(regmatches(text, found), function(characters) {
      as.character(ifelse(characters %in% names(named), named[characters], paste0("\\", characters)))
    })
    text
  }
}

# A hyphen is only escaped after another, with which it would join into a dash.
escape_latex <- escaper(
  sprintf("[&%%$#_{}\\Q%s\\E]|(?<=-)-", paste(setdiff(names(LATEX), "-"), collapse = "")), LATEX
)
escape_html <- escaper("[&<>]", c("&" = "&amp;", "<" = "&lt;", ">" = "&gt;"))
# GCM_opt and "< .001" mean nothing in Markdown, and stay readable. knitr escapes the bars.
escape_markdown <- escaper("[\\\\`*~^$@{}]|(?<![^\\W_])_|_(?![^\\W_])|[<&](?! )|\\](?=[(\\[:])|(?<=-)-")

latex_page <- function(cells, table, caption, notes) {
  characters <- vapply(table$columns, \(column) max(nchar(column$cells), sum(nchar(column$header))), 0)
  align <- vapply(table$columns, \(column) if (column$numeric) "r" else "l", "")
  align[characters > WRAP_CHARACTERS] <- "p{18em}"
  width <- sum(pmin(characters, WRAP_CHARACTERS) + 2)
  size <- c("", "\\small", "\\footnotesize", "\\scriptsize")[findInterval(width, c(0, 68, 74, 80))]
  long <- nrow(cells) > PAGE_ROWS
  caption <- sprintf("\\caption{%s}\\label{tab:%s}", caption, table$name)
  body <- knitr::kable(cells, "latex",
    align = align, escape = FALSE, booktabs = TRUE, linesep = "", longtable = long
  )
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
    start <- c("% Needs \\usepackage{booktabs}", "\\begin{table}[htbp]", paste0(caption, "\\smallskip"))
    c(start, style, body, "\\par\\smallskip", notes, "\\end{table}")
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

# Pandoc drops <sup> in PDF and Word files, so a power becomes maths and a mark stays on the line.
without_sup <- function(text) {
  text <- gsub("10<sup>([0-9]+)", "$10^{\\1}$", gsub("10<sup>\u2212([0-9]+)", "$10^{-\\1}$", text))
  gsub("(?<!\\\\)</?sup>", "", text, perl = TRUE)
}

markdown_page <- function(cells, table, caption, notes) {
  cells[] <- without_sup(cells)
  notes <- without_sup(notes)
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
    escape = escape_html, italic = "<i>%s</i>", super = "<sup>%s</sup>",
    page = html_page, hidden = \(text) sprintf('<span class="pad">%s</span>', text)
  ),
  md = list(
    escape = escape_markdown, italic = "*%s*", super = "<sup>%s</sup>", page = markdown_page,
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
  padding <- number(lacking(sub("^([[(][^,]*|[^0-9.]*[0-9]*)", "", base)), lacking(raised))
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
