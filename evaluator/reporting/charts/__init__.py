"""Plotly figures for the dashboard and the HTML report. Each reads on light and on dark."""
