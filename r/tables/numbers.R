# Numbers as publication tables print them, by the rules of docs/formats.md. Each function formats one value.
# They mirror cogeval/output/numbers.py, and a test compares the two.

MISSING <- "\u2014"
MINUS <- "\u2212"
DIGITS <- 3
INTERVAL_WIDTH <- 3.92 # of a 95% interval, in standard errors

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

fixed <- function(value, places, proportion = FALSE) {
  if (is.na(value)) {
    return(MISSING)
  }
  text <- if (is.infinite(value)) {
    "\u221e"
  } else if (places >= 0) {
    sprintf("%.*f", as.integer(places), abs(value))
  } else {
    sub("^0+$", "0", paste0(sprintf("%.0f", abs(value) / 10^-places), strrep("0", -places)))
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

interval <- function(low, high, places, proportion = FALSE) {
  if (is.na(low) || is.na(high)) {
    return(MISSING)
  }
  sprintf("[%s, %s]", fixed(low, places, proportion), fixed(high, places, proportion))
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
