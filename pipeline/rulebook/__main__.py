"""`python -m pipeline.rulebook > docs/rules.md`"""

import sys

from pipeline.rulebook.reference import markdown

sys.stdout.buffer.write(markdown().encode())
