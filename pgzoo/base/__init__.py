"""What every layer uses: errors, names, options, specs, seeds and limits."""
