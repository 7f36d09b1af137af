# SPDX-License-Identifier: GPL-2.0
# Prometheus's alert rules for the metrics of "gpu-pmu export".
groups:
  - name: gpu-pmu
    rules:
      - alert: GpuPmuStale
        expr: time() - gpu_pmu_last_update_timestamp_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The file of GPU metrics on {{ $labels.instance }} is no longer updated.

      - alert: GpuPmuMissing
        # Partitions come and go on purpose, so this is about whole GPUs.
        expr: >-
          max without(partition) (max_over_time(gpu_pmu_attached[1h]))
          unless ignoring(partition) gpu_pmu_attached
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} no longer gives metrics for {{ $labels.device }}.'

      - alert: GpuPmuDetached
        expr: gpu_pmu_attached == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} is not being counted.'
          description: The GPU has lost its driver or its source. Run "gpu-pmu doctor".

      - alert: GpuPmuLostSamples
        expr: increase(gpu_pmu_lost_samples_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The figures of {{ $labels.device }} on {{ $labels.instance }} may be wrong.

      - alert: GpuPmuCountersReset
        expr: increase(gpu_pmu_resets_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} may have been reset.'

      - alert: GpuPmuNoSlot
        expr: gpu_pmu_no_slot
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} cannot count {{ $labels.event }}.'
          description: No counter slot is free. Choose fewer events with --events.

      - alert: GpuPmuCgroupsIncomplete
        # Estimates always leave a little time unknown. Under MIG and ROCm all of it is, which
        # nobody can mend. There a cgroup has memory, but no series of time.
        expr: >-
          increase(gpu_pmu_cgroup_busy_seconds_total{cgroup="other"}[5m]) > 0
          or rate(gpu_pmu_cgroup_busy_seconds_total{cgroup="unknown",estimated="true"}[5m]) > 0.1
          or (increase(gpu_pmu_cgroup_busy_seconds_total{cgroup="unknown",estimated=""}[5m]) > 0
              unless on(instance, device, partition)
                (gpu_pmu_cgroup_memory_bytes unless gpu_pmu_cgroup_busy_seconds_total))
          or gpu_pmu_cgroup_memory_bytes{cgroup=~"other|unknown"} > 0
          or (increase(gpu_pmu_cgroup_lost_samples_total[5m]) > 0
              and ignoring(engine) increase(gpu_pmu_busy_seconds_total[5m]) > 0)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Some GPU time or memory on {{ $labels.instance }} is charged to no cgroup.
          description: >-
            For the cgroup "other", raise --cgroups. For "unknown", let the exporter see the
            host's PIDs and /sys/fs/cgroup. gpu_pmu_cgroup_unseen names work that no cgroup is
            charged for.

      - alert: GpuPmuSaturated
        expr: >-
          max without(engine) (rate(gpu_pmu_busy_seconds_total{engine=~"render-group|compute"}[5m]))
          / rate(gpu_pmu_measured_seconds_total[5m]) > 0.95
        for: 30m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} is fully loaded.'

  - name: gpu-pmu-fleet
    rules:
      - alert: GpuPmuXid
        expr: >-
          gpu_pmu_last_xid and ignoring(kind) increase(gpu_pmu_errors_total{kind="xid"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} has reported XID {{ $value }}.'
          description: The kernel's log has the details. A faulty program can also cause one.

      - alert: GpuPmuUncorrectedErrors
        expr: >-
          increase(gpu_pmu_errors_total{kind=~"ecc-uncorrected|remapped-rows-uncorrected"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} has lost data in its memory.'

      - alert: GpuPmuRowRemapFailed
        expr: gpu_pmu_row_remap_failed == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} cannot replace faulty memory.'

      - alert: GpuPmuPcieReplays
        expr: increase(gpu_pmu_errors_total{kind="pcie-replays"}[5m]) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The PCIe link of {{ $labels.device }} on {{ $labels.instance }} is unreliable.

      - alert: GpuPmuHot
        expr: >-
          gpu_pmu_temperature_celsius{sensor="gpu"} > 90
          or gpu_pmu_temperature_celsius{sensor="memory"} > 95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} is at {{ $value }} °C.'

      - alert: GpuPmuThrottled
        expr: rate(gpu_pmu_throttled_seconds_total[5m]) > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Power or heat holds back {{ $labels.device }} on {{ $labels.instance }}.

      - alert: GpuPmuIdlePod
        # Time that is unknown, or that was not counted, may be the pod's.
        expr: >-
          sum by (instance, device, partition, pod_uid)
            (gpu_pmu_cgroup_memory_bytes{pod_uid!=""}) > 2^30
          and on(instance, device, partition)
            rate(gpu_pmu_cgroup_busy_seconds_total{cgroup="unknown"}[5m]) < 0.01
          unless sum by (instance, device, partition, pod_uid)
            (rate(gpu_pmu_cgroup_busy_seconds_total[5m])) > 0.01
          unless on(instance, device, partition)
            (gpu_pmu_attached == 0
             or rate(gpu_pmu_doubtful_seconds_total{engine="render-group"}[5m]) > 0.1)
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            The pod {{ $labels.pod_uid }} holds {{ $value | humanize1024 }}B of
            {{ $labels.device }} on {{ $labels.instance }}, and does nothing there.
