{"version": 7, "tenants": null}
