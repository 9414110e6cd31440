# kubectl create secret generic shop-mysql --from-literal=password=...
apiVersion: tailrace.dev/v1alpha1
kind: Pipeline
metadata:
  name: shop
spec:
  source:
    url: mysql://tailrace@mysql:3306/shop
    password: {name: shop-mysql, key: password}
  target:
    url: http://search:9200
  indexes:
    products:
      table: products
      embed:
        brand: {table: brands}
