"""Reports: each is one HTML file that needs no network and runs no script."""

from doselab.pipelines.report.comparison import comparison_report
from doselab.pipelines.report.fit import design_report, fit_report

__all__ = ["comparison_report", "design_report", "fit_report"]
