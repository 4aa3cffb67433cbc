# docs/helm.md describes each value.

image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: allot
  # Empty is the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# One leads, and the others stand by. More than one needs PostgreSQL.
replicaCount: 1

history:
  # A Secret that holds a postgres:// URL under secretKey. Without one, the history is a SQLite file on a claim.
  secretName: ''
  secretKey: url
  volumeSize: 20Gi
  # Empty is the cluster's default.
  storageClassName: ''

# The values of a pod's schedulerName that Allot answers to.
schedulerNames: [allot, yunikorn]

# Only watch another scheduler and report what Allot would do. The service account can then change only its certificate.
shadow: false

tls:
  # Turn it off only where something else encrypts the traffic between pods, such as a service mesh.
  enabled: true
  # A Secret with tls.crt and tls.key. Without one, Allot issues and renews its own certificate.
  secretName: ''
  # More host names and addresses for Allot's own certificate, such as a load balancer's.
  extraNames: []

# Let whatever can reach a replica read every tenant's applications through YuniKorn's and YARN's APIs, with no token.
# yunikorn-service then speaks plain HTTP, as old dashboards expect.
anonymousRead: false

# The origins of web pages that may read those APIs, such as https://dashboard.example.com.
corsOrigins: []

# The entries of the ConfigMap yunikorn-defaults: queues.yaml and settings. Unset, the chart leaves that ConfigMap alone.
yunikornDefaults:

service:
  type: ClusterIP
  port: 9080
  annotations: {}

# A second Service with the name, label and ports of YuniKorn's, for existing dashboards and scrapers.
yunikornService:
  enabled: true

# Routes pods to Allot, records who made them, and refuses what would pass a quota or break the configuration.
webhook:
  enabled: true

# Believe the user that any pod names. Only for a site whose own admission writes that annotation.
trustUserAnnotation: false

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # Replaces how Prometheus checks the certificate, for one that does not suit the default.
  tlsConfig: {}

ldap:
  # A Secret with the settings of the ldap group resolver.
  secretName: ''

# The heap may grow to three quarters of the memory limit.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 2Gi

# For clusters whose API server cannot reach pods, and so could not call the webhook.
hostNetwork: false
priorityClassName: ''
nodeSelector: {}
tolerations: []
# Empty keeps the replicas on different nodes, where there are enough.
affinity: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
