"""Your own strategies and detectors. Every stage and `aldet` command in this study loads them.

Import what you need from `aldet.plugins`. aldet's docs/new-utility.md and docs/new-detector.md
each have an example.
"""

UTILITIES = {}
DETECTORS = {}
