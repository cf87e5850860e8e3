from pipeline.vllm_ci import check_pull_request


def test_vllm_pr_compatibility() -> None:
    check_pull_request(vllm_root="/workspace/vllm", ascend_root="/workspace/vllm-ascend")
