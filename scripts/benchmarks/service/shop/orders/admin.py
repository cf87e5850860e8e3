from django.contrib import admin

from shop.orders.models import Order


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin):
    list_display = ("title", "customer", "total", "is_paid")

    def get_queryset(self, request):
        return super().get_queryset(request).select_related("customer")
