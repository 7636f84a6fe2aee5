# One shard for each index, written to /data/results/shard-I.jsonl. Set the image
# and the claim, which every pod must be able to write, then: kubectl create -f
apiVersion: batch/v1
kind: Job
metadata:
  name: ortrun
spec:
  completionMode: Indexed
  completions: 16 # the number of shards; JOB_COMPLETIONS below must equal it
  parallelism: 4
  backoffLimitPerIndex: 3 # a new pod resumes its shard's file
  podReplacementPolicy: Failed # never two writers at once
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction uses up no retry
        onPodConditions:
          - type: DisruptionTarget
      - action: FailJob # bad usage, which every shard would meet
        onExitCodes: {containerName: ortrun, operator: In, values: [2]}
      - action: FailIndex # a failed check, or it could not run: a retry would end the same
        onExitCodes: {containerName: ortrun, operator: In, values: [1, 4]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ortrun
          image: ortrun
          imagePullPolicy: IfNotPresent
          # Exit 3 is a finished shard with some bad images. Only 0 completes an index.
          command:
            - sh
            - -c
            - |
              trap 'kill $!; wait' TERM
              ortrun "$@" -o "results/shard-$JOB_COMPLETION_INDEX.jsonl" &
              wait $!
              code=$?
              [ $code -eq 3 ] || exit $code
            - sh
          args: [infer, -m, model.onnx, --from, list.txt, --shard, auto, --resume, --max-errors, "1000"]
          workingDir: /data
          env:
            - {name: JOB_COMPLETIONS, value: "16"}
          resources: # ortrun takes as many threads as the limit allows
            requests: {cpu: "4", memory: 2Gi}
            limits: {cpu: "4", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /var/cache/ortrun}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: ortrun-data}
        - name: cache
          emptyDir: {}
