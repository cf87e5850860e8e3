import factory
import pytest
import responses
from django.contrib.auth import get_user_model
from freezegun import freeze_time
from rest_framework.test import APIClient
from shop.orders import tasks
from shop.orders.models import Order

pytestmark = pytest.mark.django_db


class UserFactory(factory.django.DjangoModelFactory):
    username = factory.Faker("user_name")

    class Meta:
        model = get_user_model()


@freeze_time("2025-01-01")
def test_an_order_is_made():
    client = APIClient()
    client.force_authenticate(UserFactory())
    response = client.post("/api/orders/", {"title": "Tea", "total": "3.50"}, format="json")
    assert response.status_code == 201


@responses.activate
def test_an_order_is_charged():
    order = Order.objects.create(customer=UserFactory(), title="Tea", total=3)
    responses.post(tasks.PAYMENTS, json={"id": "1", "is_paid": True})
    tasks.charge(order.pk)
    assert not Order.objects.unpaid().exists()
