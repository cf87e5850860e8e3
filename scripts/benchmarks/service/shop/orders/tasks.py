import io

import boto3
import openpyxl
import pydantic
import requests
import structlog
from celery import shared_task
from requests.adapters import HTTPAdapter
from urllib3.util.retry import Retry

from shop.orders.models import Order

PAYMENTS = "https://payments.invalid/charges"
log = structlog.get_logger()


class Receipt(pydantic.BaseModel):
    id: str
    is_paid: bool


@shared_task(autoretry_for=(requests.RequestException,), retry_backoff=True)
def charge(pk):
    order = Order.objects.get(pk=pk)
    with requests.Session() as session:
        session.mount("https://", HTTPAdapter(max_retries=Retry(total=3, backoff_factor=0.5)))
        response = session.post(PAYMENTS, json={"amount": str(order.total)}, timeout=10)
    response.raise_for_status()
    order.is_paid = Receipt.model_validate(response.json()).is_paid
    order.save(update_fields=["is_paid"])
    log.info("charged", order=pk)


@shared_task
def export():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in Order.objects.unpaid().values_list("title", "total"):
        book.active.append(row)
    book.save(data)
    boto3.client("s3").put_object(Bucket="exports", Key="unpaid.xlsx", Body=data.getvalue())
