from django.conf import settings
from django.db import models
from model_utils.models import TimeStampedModel
from slugify import slugify


class OrderQuerySet(models.QuerySet):
    def unpaid(self):
        return self.filter(is_paid=False).select_related("customer")


class Order(TimeStampedModel):
    customer = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT)
    title = models.CharField(max_length=200)
    slug = models.SlugField(blank=True)
    total = models.DecimalField(max_digits=10, decimal_places=2)
    is_paid = models.BooleanField(default=False)

    objects = OrderQuerySet.as_manager()

    def save(self, *args, **kwargs):
        self.slug = slugify(self.title)
        super().save(*args, **kwargs)
