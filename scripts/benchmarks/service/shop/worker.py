import os

from celery import Celery
from celery.schedules import crontab

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")

app = Celery("shop")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_schedule = {"export": {"task": "shop.orders.tasks.export", "schedule": crontab(0, 3)}}
app.autodiscover_tasks()
