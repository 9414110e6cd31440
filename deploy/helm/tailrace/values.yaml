image:
  repository: tailrace
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Tailrace's configuration file, with ${NAME} or a _file key for each secret. The pods reload it when it changes,
# and are replaced only for a key that is not in reloadable.txt.
# Without indexes or tables, each table gets an index.
config:
  source:
    url: "" # mysql://tailrace@mysql:3306/shop
  target:
    url: "" # http://search:9200, or set cloud_id beside it
  queue:
    max_disk: 8GiB # keep it below persistence.size

# A Secret whose keys become variables: TAILRACE_SOURCE_PASSWORD, TAILRACE_TOKEN, or any ${NAME} in config.
envSecret: ""
# A Secret whose keys become files beside the configuration, for certificates: tls: {ca: ca.pem}.
filesSecret: ""

# How many pods write to the search engine. On the embedded broker, more than 1 adds a pod that only
# reads MySQL, and needs TAILRACE_TOKEN in envSecret. On Kafka all pods are the same.
indexers: 1

# The embedded broker's volume. Without one, each new pod copies the tables again.
persistence:
  enabled: true
  size: 10Gi
  storageClass: ""
  existingClaim: ""

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  tlsConfig: {} # with config.tls

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
