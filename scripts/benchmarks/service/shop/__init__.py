from shop.worker import app

__all__ = ["app"]
