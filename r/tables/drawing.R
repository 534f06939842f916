# What the ggplot2 figures share, and how they are saved.

library(ggplot2)

MAX_PANELS <- 16
MAX_ROWS <- 60
MAX_BARS <- 100 # in one cloud of points
Z <- stats::qnorm(0.975)
# Okabe and Ito's colours, which colour-blind readers can tell apart; the faint yellow comes last.
COLOURS <- unname(grDevices::palette.colors(9)[c(6, 7, 4, 8, 2, 3, 1, 9, 5)])
FOR_GIVEN_VALUES <- list(ranks = "Ranks need not be uniform.", calibration = "Not applicable to set values.")

in_order <- function(values) {
  factor(values, unique(values))
}

# For each row, the values of those `columns` that differ between rows.
varying <- function(frame, columns, otherwise = "") {
  columns <- Filter(\(column) length(unique(frame[[column]])) > 1, columns)
  if ("participants" %in% columns) frame$participants <- paste("N =", frame$participants)
  parts <- lapply(frame[columns], \(values) ifelse(is.na(values), "Group", values))
  if (!length(parts)) parts <- list(rep_len(otherwise, nrow(frame)))
  in_order(do.call(paste, c(unname(parts), sep = ", ")))
}

whose <- function(frame, ...) {
  varying(frame, c("dataset", "condition", "participant", ...))
}

# In each condition the group, then its people from the highest `value` of the first quantity to the lowest.
# Later quantities break ties. The levels of the result are the owners of the rows in that order.
sorted_people <- function(frame, value) {
  owner <- whose(frame)
  if (is.null(frame[["participant"]])) {
    return(owner)
  }
  series <- varying(frame, c("model", "baseline", "parameter", "column", "quantity", "level"))
  values <- tapply(-numbers(frame, value), list(owner, series), `[`, 1)
  first <- frame[!duplicated(owner), ]
  keys <- c(list(varying(first, c("dataset", "condition")), !is.na(first$participant)), asplit(values, 2))
  factor(owner, levels(owner)[do.call(order, unname(keys))])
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

# Values far from those that `core` gives for their panel become infinite, which ggplot2 draws on the edge.
within_reach <- function(points, core) {
  do.call(rbind, lapply(split(points, points$panel, drop = TRUE), function(own) {
    ends <- range(core(own), finite = TRUE)
    room <- c(diff(ends), abs(ends[1]), 1)
    ends <- ends + c(-1, 1) * room[room > 0][1]
    for (column in c("y", "low", "high")) {
      values <- own[[column]]
      own[[column]] <- ifelse(values < ends[1], -Inf, ifelse(values > ends[2], Inf, values))
    }
    own
  }))
}

# Only a stimulus can lack a group: it has no category in training.
colours <- function(groups) {
  count <- length(unique(groups))
  across <- max(1, 60 %/% (max(0, nchar(as.character(groups)), na.rm = TRUE) + 6))
  scale_colour_manual(NULL,
    values = if (count <= length(COLOURS)) COLOURS else grDevices::hcl.colors(count),
    aesthetics = c("colour", "fill"),
    guide = if (count > 1) guide_legend(ncol = min(count, across)) else "none",
    na.value = "grey70", labels = \(names) replace(names, is.na(names), "transfer")
  )
}

# What every figure starts from: `points` has the columns panel and group.
canvas <- function(points, scales = "fixed", columns = 2) {
  panels <- unique(points$panel)
  caption <- c(
    if (length(panels) > MAX_PANELS) sprintf("The first %d of %d panels.", MAX_PANELS, length(panels)),
    if (any(is.infinite(unlist(points[intersect(c("y", "low", "high"), names(points))])))) {
      "What touches the edge goes beyond it."
    },
    if (any(points$unreliable)) "Crosses mark unreliable values."
  )
  ggplot(points[points$panel %in% utils::head(panels, MAX_PANELS), ], aes(colour = .data$group)) +
    list(
      colours(points$group),
      scale_shape_manual(values = c("FALSE" = 16, "TRUE" = 4), guide = "none"),
      if (any(nzchar(as.character(panels)))) {
        facet_wrap("panel", scales = scales, ncol = columns, labeller = label_wrap_gen(36))
      },
      labs(caption = if (length(caption)) paste(caption, collapse = " "))
    )
}

# Estimates and intervals, one `row` under the other.
forest <- function(points, title, reference = NULL, scales = "free") {
  rows <- levels(if (is.factor(points$row)) droplevels(points$row) else in_order(points$row))
  # Rows are sorted, so the first ones alone would be no fair sample.
  kept <- rows[round(seq(1, length(rows), length.out = min(length(rows), MAX_ROWS)))]
  points$row <- factor(points$row, rev(kept))
  dodge <- position_dodge(0.6, orientation = "y")
  canvas(points[!is.na(points$row), ], scales) +
    aes(.data$y, .data$row, group = .data$group) +
    list(
      if (!is.null(reference)) geom_vline(xintercept = reference, colour = "grey70"),
      geom_linerange(aes(xmin = .data$low, xmax = .data$high), position = dodge, na.rm = TRUE),
      geom_point(aes(shape = .data$unreliable), position = dodge),
      labs(x = title, y = NULL),
      if (length(rows) > MAX_ROWS) labs(subtitle = paste(MAX_ROWS, "evenly spaced rows of", length(rows)))
    )
}

# Estimates over `x`, as lines with bands.
bands <- function(points, x_title, y_title, ...) {
  canvas(points, ...) +
    aes(.data$x, .data$y, group = .data$group) +
    geom_ribbon(aes(ymin = .data$low, ymax = .data$high, fill = .data$group),
      colour = NA, alpha = 0.2, na.rm = TRUE
    ) +
    geom_line() +
    geom_point(data = \(shown) shown[shown$unreliable, ], shape = 4, show.legend = FALSE) +
    labs(x = x_title, y = y_title)
}

# Estimates against what they should equal.
diagonal <- function(points, x_title, y_title, scales = "fixed") {
  canvas(points, scales) +
    aes(.data$x, .data$y) +
    geom_abline(colour = "grey70") +
    geom_linerange(aes(ymin = .data$low, ymax = .data$high), alpha = 0.4, na.rm = TRUE) +
    geom_point(aes(shape = .data$unreliable), size = 1, na.rm = TRUE) +
    labs(x = x_title, y = y_title) +
    if (scales == "fixed") coord_equal(xlim = 0:1, ylim = 0:1) else geom_blank(aes(.data$y, .data$x))
}

# In inches: one column of a journal's page, or two for several panels.
figure_size <- function(figure) {
  panels <- length(unique(figure$data$panel))
  rows <- figure$data[["row"]]
  rows <- if (length(rows)) max(lengths(lapply(split(rows, figure$data$panel), unique))) else 0
  row_height <- if (rows > 24) 0.12 else 0.2
  panel_height <- if (rows) 0.4 + row_height * rows else if (panels > 6) 1.5 else 2.2
  c(if (panels > 1) 6.5 else 4, 0.9 + panel_height * ceiling(panels / 2))
}

figure_source <- function(name) {
  either(attr(FIGURES[[name]], "source"), name)
}

write_figures <- function(export, declared, folder) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  home <- setwd(folder) # a graphics device would read a % in the path as the place for a page number
  on.exit(setwd(home))
  style <- theme_test(9) +
    theme(legend.position = "bottom", strip.background = element_blank(), panel.spacing.x = unit(1, "lines"))
  # The plain PDF device has Latin-1 letters only.
  devices <- list(pdf = if (capabilities("cairo")) grDevices::cairo_pdf else grDevices::pdf, png = "png")
  written <- character()
  for (name in names(FIGURES)) {
    frame <- export$frames[[figure_source(name)]]
    if (!NROW(frame) || !all(attr(FIGURES[[name]], "needs") %in% names(frame))) next
    for (column in intersect(names(declared$labels), names(frame))) {
      frame[[column]] <- label(frame[[column]], column, declared)
    }
    figure <- FIGURES[[name]](frame) + style
    if (!nrow(figure$data)) next
    simulated <- any(grepl("^simulated", frame[["dataset"]]), grepl("recovery$", names(export$frames)))
    cautions <- c(
      if (simulated) "Simulated data.",
      if ("TRUE" %in% frame[["in_sample"]]) "In-sample: fits, not predictions.",
      if (!is.null(export$run$settings[["parameters"]])) FOR_GIVEN_VALUES[[name]]
    )
    if (length(cautions)) figure <- figure + labs(title = paste(cautions, collapse = " "))
    size <- figure_size(figure)
    for (suffix in names(devices)) {
      file <- paste0(name, ".", suffix)
      ggsave(file, figure, devices[[suffix]], width = size[1], height = size[2], limitsize = FALSE)
    }
    written <- c(written, name)
  }
  written
}
