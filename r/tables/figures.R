# A ggplot2 figure for each tidy table that has one. FIGURES names them by their CSV files.

library(ggplot2)

MAX_PANELS <- 12
MAX_ROWS <- 60
Z <- stats::qnorm(0.975)
# Okabe and Ito's colours, which colour-blind readers can tell apart; the faint yellow comes last.
COLOURS <- unname(grDevices::palette.colors(9)[c(6, 7, 4, 8, 2, 3, 1, 9, 5)])

in_order <- function(values) {
  factor(values, unique(values))
}

# For each row, the values of those `columns` that differ between rows.
varying <- function(frame, columns, otherwise = "") {
  columns <- Filter(\(column) length(unique(frame[[column]])) > 1, columns)
  parts <- lapply(frame[columns], \(values) ifelse(is.na(values), "Group", values))
  in_order(if (length(parts)) do.call(paste, c(unname(parts), sep = ", ")) else rep_len(otherwise, nrow(frame)))
}

unit <- function(frame, ...) {
  varying(frame, c("dataset", "condition", "participant", ...))
}

# A column's estimates with their 95% intervals, and further columns.
estimates <- function(frame, column, ..., error = "error") {
  y <- numbers(frame, column)
  margin <- Z * numbers(frame, error)
  given <- "conf_low" %in% names(frame)
  points <- data.frame(
    y,
    low = if (given) numbers(frame, "conf_low") else y - margin,
    high = if (given) numbers(frame, "conf_high") else y + margin,
    unreliable = either(frame[["status"]], "ok") == "unreliable", ...
  )
  points[is.finite(y), ]
}

colours <- function(groups, aesthetics = c("colour", "fill")) {
  count <- length(unique(groups))
  values <- if (count <= length(COLOURS)) COLOURS else grDevices::hcl.colors(count)
  scale_colour_manual(NULL, values = values, aesthetics = aesthetics, guide = if (count > 1) "legend" else "none")
}

# What every figure starts from: `points` has the columns panel and group.
canvas <- function(points, scales = "fixed", columns = 2) {
  panels <- unique(points$panel)
  caption <- c(
    if (length(panels) > MAX_PANELS) sprintf("The first %d of %d panels.", MAX_PANELS, length(panels)),
    if (any(points$unreliable)) "Crosses mark unreliable values."
  )
  ggplot(points[points$panel %in% utils::head(panels, MAX_PANELS), ], aes(colour = .data$group)) +
    list(
      colours(points$group),
      scale_shape_manual(values = c("FALSE" = 16, "TRUE" = 4), guide = "none"),
      if (length(panels) > 1) facet_wrap("panel", scales = scales, ncol = columns),
      labs(caption = if (length(caption)) paste(caption, collapse = " "))
    )
}

# Estimates and intervals, one `row` under the other.
forest <- function(points, title, reference = NULL, scales = "free") {
  rows <- levels(in_order(points$row))
  points$row <- factor(points$row, rev(utils::head(rows, MAX_ROWS)))
  dodge <- position_dodge(0.6, orientation = "y")
  canvas(points[!is.na(points$row), ], scales) +
    aes(.data$y, .data$row) +
    list(
      if (!is.null(reference)) geom_vline(xintercept = reference, colour = "grey70"),
      geom_linerange(aes(xmin = .data$low, xmax = .data$high), position = dodge, na.rm = TRUE),
      geom_point(aes(shape = .data$unreliable), position = dodge),
      labs(x = title, y = NULL),
      if (length(rows) > MAX_ROWS) labs(subtitle = sprintf("The first %d of %d rows", MAX_ROWS, length(rows)))
    )
}

# Estimates over `x`, as lines with bands.
bands <- function(points, x_title, y_title, ...) {
  canvas(points, ...) +
    aes(.data$x, .data$y, group = .data$group) +
    geom_ribbon(aes(ymin = .data$low, ymax = .data$high, fill = .data$group), colour = NA, alpha = 0.2, na.rm = TRUE) +
    geom_line() +
    geom_point(data = \(shown) shown[shown$unreliable, ], shape = 4, show.legend = FALSE) +
    labs(x = x_title, y = y_title)
}

evidence_forest <- function(column, title, reference = NULL, error = "error") {
  function(frame, ...) {
    by_unit <- nlevels(unit(frame)) > 1
    model <- contrast(frame)
    points <- estimates(frame, column,
      error = error, group = varying(frame, "method"),
      row = if (by_unit) unit(frame) else model, panel = in_order(if (by_unit) model else "")
    )
    if (by_unit && length(unique(model)) == 1) title <- paste0(title, ", ", model[1])
    forest(points, title, reference, scales = "fixed")
  }
}

accuracy_forest <- function(row, group, column = "accuracy", title = "Accuracy", reference = NULL) {
  function(frame, ...) {
    if (row == "model") frame <- frame[order(-numbers(frame, column)), ]
    points <- estimates(frame, column, row = frame[[row]], group = varying(frame, group), panel = unit(frame))
    forest(points, paste(title, "(95% CI)"), reference)
  }
}

stimulus_figure <- function(frame, export) {
  dimensions <- grep("^dim_", names(frame), value = TRUE)[1:2]
  points <- data.frame(
    x = numbers(frame, dimensions[1]), y = if (anyNA(dimensions)) 0 else numbers(frame, dimensions[2]),
    name = frame$stimulus, panel = unit(frame),
    group = factor(replace(frame$category, is.na(frame$category), "(transfer)"), c(sort(unique(frame$category)), "(transfer)"))
  )
  canvas(points) +
    aes(.data$x, .data$y) +
    geom_point(aes(shape = is.na(match(.data$group, frame$category))), size = 2) +
    geom_text(aes(label = .data$name), vjust = -0.8, size = 2.5, show.legend = FALSE) +
    scale_y_continuous(expand = expansion(c(0.05, 0.12))) +
    labs(x = sub("^dim_", "", dimensions[1]), y = if (!anyNA(dimensions)) sub("^dim_", "", dimensions[2]))
}

density_figure <- function(frame, ...) {
  points <- data.frame(
    x = numbers(frame, "value"), y = numbers(frame, "density"), distribution = in_order(frame$distribution),
    group = varying(frame, "model"), panel = unit(frame, "parameter")
  )
  canvas(points, "free") +
    geom_line(aes(.data$x, .data$y, linetype = .data$distribution), na.rm = TRUE) +
    labs(x = if (length(unique(frame$parameter)) == 1) frame$parameter[1] else "Value", y = "Density", linetype = NULL)
}

sensitivity_figure <- function(frame, ...) {
  x <- if (is_numbers(frame$value)) numbers(frame, "value") else in_order(frame$value)
  points <- estimates(frame, "log_bf", x = x, group = in_order(contrast(frame)), panel = unit(frame))
  title <- paste0("log Bayes factor", if (nlevels(points$group) == 1) paste(",", points$group[1]))
  bands(points, frame$setting[1], title, "free_y") +
    geom_hline(yintercept = 0, colour = "grey70") +
    if (is.numeric(x) && all(x > 0) && max(x) >= 30 * min(x)) scale_x_log10()
}

# Estimates against what they should equal.
diagonal <- function(points, x_title, y_title) {
  canvas(points) +
    aes(.data$x, .data$y) +
    geom_abline(colour = "grey70") +
    geom_linerange(aes(ymin = .data$low, ymax = .data$high), alpha = 0.4, na.rm = TRUE) +
    geom_point(size = 1, na.rm = TRUE) +
    coord_equal(xlim = 0:1, ylim = 0:1) +
    labs(x = x_title, y = y_title)
}

FIGURES <- list(
  evidence = evidence_forest("log_ml", "log marginal likelihood"),
  bayes_factors = evidence_forest("log_bf", "log Bayes factor", 0),
  comparison = function(frame, ...) {
    rivals <- frame[frame$model != frame$baseline, ]
    evidence_forest("log_bf", "log Bayes factor", 0, error = "log_bf_error")(rivals)
  },
  validation = function(frame, ...) {
    frame$name <- paste0(frame$quantity, ": ", contrast(frame))
    points <- estimates(frame, "estimate", row = frame$method, group = "", panel = unit(frame, "name"))
    forest(points, "Estimate (95% interval)", scales = "free_x")
  },
  stimuli = stimulus_figure,
  densities = density_figure,
  sensitivity = sensitivity_figure,
  parameters = function(frame, ...) {
    row <- varying(frame, c("dataset", "condition", "participant", "model"), frame$model)
    points <- estimates(frame, "estimate", row = row, group = "", panel = in_order(frame$parameter))
    forest(points, "Estimate (95% interval)", scales = "free_x")
  },
  predictions = function(frame, ...) {
    x <- numbers(frame, "observed")
    points <- estimates(frame, "estimate", x = x, group = frame$category, panel = unit(frame, "model"))
    diagonal(points, "Observed proportion", "Predicted proportion")
  },
  recovery = function(frame, ...) {
    points <- estimates(frame, "estimate", row = frame$true_model, group = in_order(frame$model), panel = unit(frame))
    forest(points, "Share of simulated data sets won (95% CI)") + labs(y = "True model")
  },
  calibration = function(frame, ...) {
    x <- numbers(frame, "probability")
    points <- estimates(frame, "estimate", x = x, group = in_order(frame$model), panel = unit(frame))
    diagonal(points, "Posterior model probability", "Share true (simulated)")
  },
  accuracy = accuracy_forest("model", "kind"),
  shares = accuracy_forest("model", NULL, "estimate", "Share of the way from chance to the bound", 0:1),
  by_validity = accuracy_forest("model", "validity"),
  by_position = function(frame, ...) {
    x <- numbers(frame, "position")
    bands(estimates(frame, "accuracy", x = x, group = "", panel = in_order(frame$model)), "Trial", "Accuracy")
  },
  curves = function(frame, ...) {
    frame <- frame[order(in_order(frame$model), frame$metric), ]
    points <- estimates(frame, "estimate",
      x = numbers(frame, "epoch"), group = in_order(frame$sample), panel = unit(frame, "model", "metric")
    )
    bands(points, "Epoch", NULL, "free_y")
  }
)

# In inches: one column of a journal's page, or two for several panels.
figure_size <- function(figure) {
  panels <- length(unique(figure$data$panel))
  rows <- length(unique(figure$data[["row"]]))
  panel_height <- if (rows) 0.4 + 0.2 * rows else if (panels > 6) 1.5 else 2.2
  c(if (panels > 1) 6.5 else 4, 0.9 + panel_height * ceiling(panels / 2))
}

write_figures <- function(export, declared, folder) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  style <- theme_classic(9) + theme(legend.position = "bottom", strip.background = element_blank())
  # The plain PDF device has Latin-1 letters only.
  devices <- list(pdf = if (capabilities("cairo")) grDevices::cairo_pdf else grDevices::pdf, png = "png")
  written <- character()
  for (name in intersect(names(FIGURES), names(Filter(nrow, export$frames)))) {
    frame <- export$frames[[name]]
    for (column in intersect(names(declared$labels), names(frame))) {
      frame[[column]] <- label(frame[[column]], column, declared)
    }
    figure <- FIGURES[[name]](frame, export) + style
    if (!nrow(figure$data)) next
    if ("TRUE" %in% frame[["in_sample"]]) figure <- figure + labs(title = "In-sample: fits, not predictions")
    size <- figure_size(figure)
    for (suffix in names(devices)) {
      path <- file.path(folder, paste0(name, ".", suffix))
      # A graphics device reads % as the place for a page number.
      ggsave(gsub("%", "%%", path), figure, devices[[suffix]], width = size[1], height = size[2], limitsize = FALSE)
    }
    written <- c(written, name)
  }
  written
}
