# The API behind each gateway.
apiVersion: v1
kind: Service
metadata: { name: api, namespace: default }
spec:
  selector: { app: api }
  ports: [{ name: http, port: 8080, targetPort: 8090 }]
