# Serves /data/model.onnx at http://ortrun:8080. Set the image and the claim, then:
#
#   kubectl create secret generic ortrun-token --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f kubernetes-serve.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ortrun
spec:
  replicas: 2
  selector:
    matchLabels: {app: ortrun}
  template:
    metadata:
      labels: {app: ortrun}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60 # long enough to answer a full queue
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ortrun
          image: ortrun
          imagePullPolicy: IfNotPresent
          args: [serve, -m, model.onnx, --listen, ":8080"]
          workingDir: /data
          env:
            - name: ORTRUN_TOKEN
              valueFrom:
                secretKeyRef: {name: ortrun-token, key: token}
          ports:
            - {name: http, containerPort: 8080}
          # The port opens once the model has run. /healthz needs no token, and does not wait in the queue.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop: # SIGTERM closes the port, so the Service must first stop sending requests here
              exec: {command: [sleep, "5"]}
          resources: # ortrun takes as many threads as the limit allows
            requests: {cpu: "4", memory: 2Gi}
            limits: {cpu: "4", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: cache, mountPath: /var/cache/ortrun}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: ortrun-data}
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: ortrun
spec:
  selector: {app: ortrun}
  ports:
    - {name: http, port: 8080, targetPort: http}
