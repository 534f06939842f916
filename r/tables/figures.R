# A figure for each tidy table that has one. FIGURES names them by their CSV files.

evidence_forest <- function(column, title, reference = NULL, error = "error") {
  function(frame) {
    by_unit <- nlevels(whose(frame)) > 1
    model <- contrast(frame)
    points <- estimates(frame, column,
      error = error, group = varying(frame, "method"),
      row = if (by_unit) whose(frame) else model, panel = in_order(if (by_unit) model else "")
    )
    if (by_unit && length(unique(model)) == 1) title <- paste0(title, ", ", model[1])
    forest(points, title, reference, scales = "fixed")
  }
}

accuracy_forest <- function(row, group, column = "accuracy", title = "Accuracy", reference = NULL) {
  function(frame) {
    if (row == "model") frame <- frame[order(-numbers(frame, column)), ]
    points <- estimates(frame, column,
      row = frame[[row]], group = varying(frame, group), panel = whose(frame)
    )
    forest(points, paste(title, "(95% CI)"), reference)
  }
}

stimulus_figure <- function(frame) {
  dimensions <- grep("^dim_", names(frame), value = TRUE)[1:2]
  titles <- sub("^dim_(?=\\D)", "", dimensions, perl = TRUE)
  points <- data.frame(
    x = numbers(frame, dimensions[1]), y = if (anyNA(dimensions)) 0 else numbers(frame, dimensions[2]),
    name = frame$stimulus, group = frame$category, panel = whose(frame)
  )
  canvas(points) +
    aes(.data$x, .data$y) +
    geom_point(size = 2) +
    geom_text(aes(label = .data$name), vjust = -0.8, size = 2.5, show.legend = FALSE) +
    scale_y_continuous(expand = expansion(c(0.05, 0.12))) +
    labs(x = titles[1], y = if (!anyNA(dimensions)) titles[2])
}

density_figure <- function(frame) {
  points <- data.frame(
    x = numbers(frame, "value"), y = numbers(frame, "density"), distribution = in_order(frame$distribution),
    group = varying(frame, "model"), panel = whose(frame, "parameter")
  )
  title <- if (length(unique(frame$parameter)) == 1) frame$parameter[1] else "Value"
  canvas(points, "free") +
    geom_line(aes(.data$x, .data$y, linetype = .data$distribution), na.rm = TRUE) +
    labs(x = title, y = "Density", linetype = NULL)
}

sensitivity_figure <- function(frame) {
  x <- if (is_numbers(frame$value)) numbers(frame, "value") else in_order(frame$value)
  points <- estimates(frame, "log_bf", x = x, group = in_order(contrast(frame)), panel = whose(frame))
  title <- paste0("log Bayes factor", if (nlevels(points$group) == 1) paste(",", points$group[1]))
  bands(points, frame$setting[1], title, "free_y") +
    geom_hline(yintercept = 0, colour = "grey70") +
    if (is.numeric(x) && all(x > 0) && max(x) >= 30 * min(x)) scale_x_log10()
}

# Each panel spans its true values and the estimates near them; whatever lies beyond is drawn on its edge.
recovered_figure <- function(frame) {
  panel <- varying(frame, c("dataset", "condition", "level", "parameter"), frame$parameter)
  points <- estimates(frame, "estimate", x = numbers(frame, "true_value"), group = "", panel = panel)
  points <- within_reach(points, \(own) if (stats::sd(own$x) %in% c(0, NA)) c(own$x, own$y) else own$x)
  diagonal(points, "True value", "Estimate", "free")
}

FIGURES <- list(
  evidence = evidence_forest("log_ml", "log marginal likelihood"),
  bayes_factors = evidence_forest("log_bf", "log Bayes factor", 0),
  comparison = function(frame) {
    rivals <- frame[frame$model != frame$baseline, ]
    evidence_forest("log_bf", "log Bayes factor", 0, error = "log_bf_error")(rivals)
  },
  validation = function(frame) {
    frame$name <- paste0(frame$quantity, ": ", contrast(frame))
    points <- estimates(frame, "estimate", row = frame$method, group = "", panel = whose(frame, "name"))
    forest(points, "Estimate (95% interval)", scales = "free_x")
  },
  stimuli = stimulus_figure,
  densities = density_figure,
  sensitivity = sensitivity_figure,
  parameters = function(frame) {
    row <- varying(frame, c("dataset", "condition", "participant", "model"), frame$model)
    points <- estimates(frame, "estimate", row = row, group = "", panel = in_order(frame$parameter))
    forest(points, "Estimate (95% interval)", scales = "free_x")
  },
  predictions = function(frame) {
    x <- numbers(frame, "observed")
    points <- estimates(frame, "estimate", x = x, group = frame$category, panel = whose(frame, "model"))
    diagonal(points, "Observed proportion", "Predicted proportion")
  },
  recovery = function(frame) {
    points <- estimates(frame, "estimate",
      row = frame$true_model, group = in_order(frame$model), panel = whose(frame)
    )
    forest(points, "Share of simulated data sets won (95% CI)") + labs(y = "True model")
  },
  calibration = function(frame) {
    x <- numbers(frame, "probability")
    points <- estimates(frame, "estimate", x = x, group = in_order(frame$model), panel = whose(frame))
    diagonal(points, "Posterior model probability", "Share true (simulated)")
  },
  recovered = recovered_figure,
  accuracy = accuracy_forest("model", "kind"),
  shares = accuracy_forest("model", NULL, "estimate", "Share of the way from chance to the bound", 0:1),
  by_validity = accuracy_forest("model", "validity"),
  by_position = function(frame) {
    x <- numbers(frame, "position")
    bands(estimates(frame, "accuracy", x = x, group = "", panel = in_order(frame$model)), "Trial", "Accuracy")
  },
  curves = function(frame) {
    frame <- frame[order(in_order(frame$model), frame$metric), ]
    points <- estimates(frame, "estimate",
      x = numbers(frame, "epoch"), group = in_order(frame$sample), panel = whose(frame, "model", "metric")
    )
    bands(points, "Epoch", NULL, "free_y")
  }
)
