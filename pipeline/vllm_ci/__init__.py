"""The check that vLLM's CI runs against vllm-ascend: the pytest entry, and `analyze-range`'s parts.

`check_pull_request` is public and stable. Log scrapers parse the output, so its wording is fixed.
"""

from pipeline.vllm_ci.entry import check_pull_request

__all__ = ["check_pull_request"]
