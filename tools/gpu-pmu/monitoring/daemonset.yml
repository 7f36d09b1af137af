# SPDX-License-Identifier: GPL-2.0
# "gpu-pmu export" on each NVIDIA node of a Kubernetes cluster, with no kernel module.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-pmu
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpu-pmu}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpu-pmu}
    spec:
      # The exporter keeps the GPUs open. The GPU Operator withdraws this label while it
      # changes the driver or MIG, and so stops the exporter for that time.
      nodeSelector: {nvidia.com/gpu.deploy.client: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # This runtime adds the GPUs' devices and NVIDIA's library, and takes no GPU from other pods.
      runtimeClassName: nvidia
      # The driver names processes by the host's PIDs.
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: exporter
          image: gpu-pmu
          command: [gpu-pmu, export, --listen, "0.0.0.0:9836"]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            # Only MIG needs this, and SYS_ADMIN below.
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
          ports:
            - {name: metrics, containerPort: 9836}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # With the host's PIDs, it could signal any process of its user. So this is not the
            # user "nobody", whom other pods share.
            runAsUser: 59836
            runAsGroup: 59836
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              # NVIDIA's runtime wants this in the bounding set before it lets a container watch
              # MIG instances. The exporter is not root, and so does not get it.
              add: [SYS_ADMIN]
          volumeMounts:
            # The pods are known by their cgroups' paths.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
