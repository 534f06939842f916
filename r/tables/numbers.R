# Numbers as publication tables print them, by the rules of docs/formats.md. Each function formats one value.
# They mirror cogeval/output/numbers.py, and a test compares the two.

MISSING <- "\u2014"
MINUS <- "\u2212"
DIGITS <- 3
INTERVAL_WIDTH <- 3.92 # of a 95% interval, in standard errors
MAX_ZEROS <- 5 # that rounding leaves at the end of a number, before it takes an exponent

# The decimal place of the first digit of `error`: 2 for 0.03, -1 for 40.
place <- function(error) {
  -as.numeric(sub(".*e", "", sprintf("%.0e", error)))
}

decimals <- function(error, digits = DIGITS) {
  if (!isTRUE(error > 0)) {
    min(DIGITS, digits)
  } else if (is.infinite(error)) {
    0
  } else {
    min(place(error), digits)
  }
}

# The standard error, unless there is none or the interval is far narrower than that implies.
interval_error <- function(estimate, error, low, high) {
  arms <- Filter(is.finite, c(estimate - low, high - estimate))
  implied <- 2 * sum(arms) / length(arms) / INTERVAL_WIDTH
  if (is.infinite(high - low) && !isTRUE(implied > 0)) implied <- abs(estimate)
  if (isTRUE(error > 0 && error <= 2 * implied) || !isTRUE(implied > 0)) error else implied
}

# `places`, or as many more as keep the first digit of `value`.
nonzero <- function(value, places, digits) {
  if (is.finite(value) && value != 0) max(places, decimals(abs(value), digits)) else places
}

significant <- function(value, digits) {
  fixed(value, if (value == 0) 0 else max(0, decimals(abs(value) / 100, digits)))
}

fixed <- function(value, places, proportion = FALSE) {
  if (is.na(value)) {
    return(MISSING)
  }
  text <- if (is.infinite(value)) {
    "\u221e"
  } else if (places >= 0) {
    sprintf("%.*f", as.integer(places), abs(value))
  } else {
    head <- sprintf("%.0f", abs(value) / 10^-places)
    whole <- sub("^0+$", "0", paste0(head, strrep("0", -places)))
    if (-places > MAX_ZEROS && whole != "0") sprintf("%.*e", nchar(head) - 1L, as.numeric(whole)) else whole
  }
  paste0(if (value < 0 && grepl("[^0.]", text)) MINUS, if (proportion) sub("^0[.]", ".", text) else text)
}

standard_error <- function(error, digits = DIGITS, proportion = FALSE) {
  if (error == 0) {
    "0"
  } else if (is.finite(error) && place(error) > digits) {
    paste("<", fixed(10^-digits, digits, proportion))
  } else {
    fixed(error, decimals(error, digits), proportion)
  }
}

# Of two rounded ends. A parenthesis marks an open one.
interval <- function(low, high) {
  if (MISSING %in% c(low, high)) {
    return(MISSING)
  }
  open <- endsWith(c(low, high), "\u221e")
  paste0(if (open[1]) "(" else "[", low, ", ", high, if (open[2]) ")" else "]")
}

probability <- function(value, places = DIGITS) {
  places <- max(1, places)
  text <- fixed(value, places, TRUE)
  if (text == fixed(0, places, TRUE)) {
    paste("<", fixed(10^-places, places, TRUE))
  } else if (text == fixed(1, places)) {
    paste(">", fixed(1 - 10^-places, places, TRUE))
  } else {
    text
  }
}

# From the logarithm alone, so that it never overflows. `^` starts an exponent.
bayes_factor <- function(log_bf, error) {
  if (!is.finite(log_bf)) {
    return(MISSING)
  }
  magnitude <- log_bf / log(10)
  if (isTRUE(error >= 0.5)) {
    return(paste0("\u2248 10^", fixed(magnitude, decimals(error / log(10), 0))))
  }
  exact <- 10^(magnitude - floor(magnitude))
  places <- decimals(exact * error, 2)
  parts <- strsplit(sprintf("%.*e", as.integer(places), exact), "e")[[1]]
  exponent <- floor(magnitude) + as.numeric(parts[2])
  if (exponent >= -3 && exponent <= 2) {
    fixed(as.numeric(parts[1]) * 10^exponent, max(0, places - exponent))
  } else {
    paste0(parts[1], " \u00d7 10^", fixed(exponent, 0))
  }
}

favoured <- function(model, baseline, log_bf, error) {
  if (log_bf == 0 || isTRUE(abs(log_bf) <= 2 * error)) "neither" else if (log_bf > 0) model else baseline
}

plain <- function(value) {
  whole <- !is.finite(value) || value == round(value)
  if (whole) fixed(value, 0) else gsub("-", MINUS, sprintf("%.6g", value))
}
