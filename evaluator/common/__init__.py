"""What every package needs: errors, files, processes and secrets."""
