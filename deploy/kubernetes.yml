# Three nodes, one in each zone. docs/install.md explains this file. Before you apply it:
#
#   1. Push the image to your registry, and name it under "image".
#   2. Make the secret "dynonode" with the keys cluster-secret, admin-token and password.
#
# Clients connect to dynonode:6379.
apiVersion: v1
kind: Service
metadata:
  name: dynonode
spec:
  selector: {app.kubernetes.io/name: dynonode}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
# The names by which pods find each other. A pod is ready only once it has joined, so these
# must resolve before that.
apiVersion: v1
kind: Service
metadata:
  name: dynonode-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: dynonode}
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: admin, port: 9180, targetPort: admin}
---
# Two of a key's three copies must stay up.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dynonode
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: dynonode}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dynonode
spec:
  serviceName: dynonode-peers
  replicas: 3
  # The first pod cannot turn ready alone: founding a cluster takes most of the seeds.
  podManagementPolicy: Parallel
  # An update restarts one pod at a time, and gives each this long to receive what it missed.
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: dynonode}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dynonode}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: dynonode}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: dynonode}
      containers:
        - name: dynonode
          image: dynonode:latest
          args:
            - serve
            - --name=$(POD_NAME)
            - --advertise=$(POD_IP)
            - --rack=$(ZONE)
            # Only dynonode-0 may found the cluster, once one of the next two agrees. The last
            # seed is all pods, so that any living member stops a second founding.
            - --seeds=dynonode-0.dynonode-peers,dynonode-1.dynonode-peers,dynonode-2.dynonode-peers,dynonode-peers
            - --cluster-secret-file=/secrets/cluster-secret
            - --admin-token-file=/secrets/admin-token
            - --requirepass-file=/secrets/password
            - --memory=1GiB
            # With these limits the node refuses large requests before it reaches the pod's memory limit.
            - --max-value-bytes=128MiB
            - --max-input-bytes=128MiB
            - --max-output-bytes=128MiB
            - --max-script-bytes=128MiB
            - --max-disk=16GiB
            # Time for the service to stop sending new clients to a pod that is stopping.
            - --drain-time=5s
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Kubernetes 1.35 and later copy this label from the pod's machine.
            - name: ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: redis, containerPort: 6379}
            - {name: peer, containerPort: 8101}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: admin, containerPort: 9180}
          # The admin port opens once the log has been replayed.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # What --memory leaves is for the page cache.
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: dynonode, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
