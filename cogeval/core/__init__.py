"""What every other part shares: errors, results, arguments, files and parallel work. Knows no model."""
