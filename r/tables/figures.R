# A figure for each tidy table that has one. FIGURES names them by their CSV files, unless they name a
# `source`, which must have the column `needs`.

evidence_forest <- function(column, title, reference = NULL, error = "error") {
  function(frame) {
    by_unit <- nlevels(whose(frame)) > 1
    model <- contrast(frame)
    several <- anyDuplicated(paste(whose(frame), model)) # people may differ in method, with one each
    points <- estimates(frame, column,
      error = error, group = varying(frame, if (several) "method"),
      row = if (by_unit) sorted_people(frame, column) else model,
      panel = in_order(if (by_unit) model else "")
    )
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
    group = varying(frame, "model"), panel = parameter_panels(frame),
    line = whose(frame, "model", "distribution")
  )
  canvas(points, "free") +
    geom_line(aes(.data$x, .data$y, linetype = .data$distribution, group = .data$line),
      linewidth = if (nlevels(whose(frame)) > MAX_PANELS) 0.15 else 0.5, na.rm = TRUE
    ) +
    scale_linetype_manual(values = c(posterior = "solid", prior = "dashed")) +
    labs(x = "Value", y = "Density", linetype = NULL)
}

sensitivity_figure <- function(frame) {
  frame <- frame[order(sorted_people(frame, "log_bf")), ]
  x <- if (is_numbers(frame$value)) numbers(frame, "value") else in_order(frame$value)
  points <- estimates(frame, "log_bf", x = x, group = in_order(contrast(frame)), panel = whose(frame))
  title <- paste0("log Bayes factor", if (nlevels(points$group) == 1) paste(",", points$group[1]))
  bands(points, frame$setting[1], title, "free_y") +
    geom_hline(yintercept = 0, colour = "grey70") +
    if (is.numeric(x) && all(x > 0) && max(x) >= 30 * min(x)) scale_x_log10()
}

parameter_panels <- function(frame) {
  where <- varying(frame, c("dataset", "condition", "level"))
  in_order(paste0(where, if (nlevels(where) > 1) ", ", frame$parameter))
}

recovered_figure <- function(frame) {
  x <- numbers(frame, "true_value")
  points <- estimates(frame, "estimate", x = x, group = "", panel = parameter_panels(frame))
  points <- within_reach(points, \(own) if (stats::sd(own$x) %in% c(0, NA)) c(own$x, own$y) else own$x)
  diagonal(points, "True value", "Estimate", "free")
}

# Bonferroni's correction makes the band hold for all bars at once.
ranks_figure <- function(frame) {
  ranks <- split(numbers(frame, "rank"), parameter_panels(frame))
  bars <- do.call(rbind, Map(function(own, panel) {
    bins <- min(max(length(own) %/% 10, 4), 20)
    band <- stats::qbinom(c(0.025 / bins, 1 - 0.025 / bins), length(own), 1 / bins)
    counts <- tabulate(pmin(floor(own * bins) + 1, bins), bins)
    data.frame(x = 0:bins / bins, y = counts[c(1:bins, bins)], low = band[1], high = band[2], panel)
  }, ranks, names(ranks)))
  canvas(transform(bars, panel = in_order(bars$panel), group = ""), "free_y") +
    geom_ribbon(aes(.data$x, ymin = .data$low, ymax = .data$high), colour = NA, fill = "grey88") +
    geom_step(aes(.data$x, .data$y)) +
    expand_limits(y = 0) +
    labs(x = "Rank of the true value (95% band of uniform ranks)", y = "Fits")
}

parameters_figure <- function(frame) {
  points <- estimates(frame, "estimate",
    row = sorted_people(frame, "estimate"), group = in_order(frame$model), panel = in_order(frame$parameter)
  )
  points <- within_reach(points, function(own) {
    unlist(own[!own$unreliable | all(own$unreliable), c("y", "low", "high")])
  })
  forest(points, "Estimate (95% interval)", scales = "free_x")
}

# The rows are levels, or people if they have effects of their own.
effects_figure <- function(frame) {
  frame <- frame[order(in_order(paste(frame$parameter, frame$column)), frame$quantity), ]
  effect <- frame$quantity == "effect"
  titles <- ifelse(effect,
    sprintf("Effect of %s on %s (%s)", frame$column, frame$parameter, frame$scale),
    paste(frame$parameter, "by", frame$column)
  )
  people <- !all(is.na(frame[["participant"]]))
  if (people && nlevels(varying(frame, "model")) > 1) titles <- paste0(frame$model, ", ", titles)
  points <- estimates(frame, "estimate",
    effect = effect, panel = in_order(titles),
    row = if (people) sorted_people(frame, "estimate") else frame$level,
    group = if (people) in_order(frame$level) else whose(frame, "model")
  )
  zero <- \(shown) transform(shown[shown$effect, ], zero = rep(0, sum(shown$effect)))
  forest(points, "Estimate (95% interval)", scales = if (people) "free_x" else "free") +
    geom_vline(aes(xintercept = .data$zero), zero, colour = "grey70")
}

# With Clopper and Pearson's intervals.
power_figure <- function(frame) {
  n <- numbers(frame, "n")
  threshold <- numbers(frame, "threshold")[1]
  panel <- in_order(paste0(whose(frame), if (nlevels(whose(frame)) > 1) ", ", "True: ", frame$true_model))
  points <- do.call(rbind, lapply(c("compelling", "misleading"), function(column) {
    hits <- round(n * numbers(frame, column))
    frame$conf_low <- stats::qbeta(0.025, hits, n - hits + 1)
    frame$conf_high <- stats::qbeta(0.975, hits + 1, n - hits)
    estimates(frame, column, x = numbers(frame, "participants"), group = column, panel = panel)
  }))
  dodge <- position_dodge(0.04 * max(diff(range(points$x)), 1))
  canvas(points) +
    aes(.data$x, .data$y, group = .data$group) +
    list(
      if (anyDuplicated(panel)) geom_line(position = dodge),
      geom_linerange(aes(ymin = .data$low, ymax = .data$high), position = dodge),
      geom_point(aes(shape = .data$unreliable), position = dodge),
      scale_x_continuous(breaks = unique(points$x), guide = guide_axis(check.overlap = TRUE)),
      expand_limits(y = 0:1),
      labs(x = "Participants", y = sprintf("Share with BF \u2265 %g (95%% CI)", threshold))
    )
}

# Proportions of responses come with their number of trials; other observations have any scale.
predictions_figure <- function(frame) {
  frame$observed[is.na(frame$estimate)] <- NA # such rows are left out
  response <- either(frame[["category"]], either(frame[["response"]], ""))
  if (length(unique(response)) > length(COLOURS) || anyNA(response)) response <- ""
  points <- estimates(frame, "observed",
    x = numbers(frame, "estimate"), group = response,
    panel = varying(frame, c("dataset", "condition", "model", "variable"), either(frame[["variable"]], ""))
  )
  points[table(points$panel)[points$panel] > MAX_BARS, c("low", "high")] <- NA_real_
  trials <- stats::median(numbers(frame, "n"))
  titles <- paste0(c("Predicted", "Observed"), if (!is.na(trials)) " proportion")
  figure <- diagonal(points, titles[1], titles[2], if (is.na(trials)) "free" else "fixed")
  if (nrow(points) < 30 || isTRUE(trials >= 10)) {
    return(figure)
  }
  # Single choices are all 0 or 1, and only their means show a misfit.
  bin_means <- function(shown) {
    tenths <- \(x) ceiling(10 * rank(x) / length(x))
    shown$bin <- stats::ave(shown$x, shown$panel, FUN = tenths)
    stats::aggregate(cbind(x, y) ~ panel + bin, shown, mean)
  }
  figure +
    geom_point(data = bin_means, colour = "black", shape = 15) +
    labs(subtitle = "Squares: means of similar predictions")
}

FIGURES <- list(
  evidence = evidence_forest("log_ml", "log marginal likelihood"),
  bayes_factors = evidence_forest("log_bf", "log Bayes factor", 0),
  comparison = function(frame) {
    rivals <- frame[frame$model != frame$baseline, ]
    evidence_forest("log_bf", "log Bayes factor", 0, error = "log_bf_error")(rivals)
  },
  prevalence = function(frame) {
    points <- estimates(frame, "estimate", row = frame$model, group = whose(frame), panel = "")
    forest(points, "Share of the population (95% CrI)", 1 / length(unique(frame$model))) +
      expand_limits(x = 0:1)
  },
  inclusion = function(frame) {
    points <- estimates(frame, "log_bf", row = frame$family, group = whose(frame), panel = "")
    forest(points, "log inclusion Bayes factor", 0)
  },
  validation = function(frame) {
    frame <- frame[order(sorted_people(frame, "estimate")), ]
    frame$name <- paste0(frame$quantity, ": ", contrast(frame))
    points <- estimates(frame, "estimate", row = frame$method, group = "", panel = whose(frame, "name"))
    forest(points, "Estimate (95% interval)", scales = "free_x")
  },
  stimuli = stimulus_figure,
  densities = density_figure,
  sensitivity = sensitivity_figure,
  parameters = parameters_figure,
  effects = effects_figure,
  predictions = predictions_figure,
  recovery = function(frame) {
    points <- estimates(frame, "estimate",
      row = frame$true_model, group = in_order(frame$model), panel = whose(frame, "participants")
    )
    forest(points, "Share of simulated data sets won (95% CI)") + labs(y = "True model")
  },
  power = power_figure,
  calibration = function(frame) {
    x <- numbers(frame, "probability")
    points <- estimates(frame, "estimate",
      x = x, group = in_order(frame$model), panel = whose(frame, "participants")
    )
    diagonal(points, "Posterior model probability", "Share true (simulated)")
  },
  parameter_recovery = structure(recovered_figure, source = "recovered"),
  ranks = structure(ranks_figure, source = "recovered", needs = "rank"),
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
