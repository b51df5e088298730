"""Every cycle's results -> the summary, tables and figures in metrics/ and plots/."""

from aldet.study.report import report
from stages.entry import run

run(report)
