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
        expr: max_over_time(gpu_pmu_attached[1h]) unless gpu_pmu_attached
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
          description: The GPU has lost its driver or its back end. Run "gpu-pmu doctor".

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
        expr: >-
          increase(gpu_pmu_cgroup_busy_seconds_total{cgroup=~"other|unknown"}[5m]) > 0
          or (increase(gpu_pmu_cgroup_lost_samples_total[5m]) > 0
              and ignoring(engine) increase(gpu_pmu_busy_seconds_total[5m]) > 0)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Some GPU time on {{ $labels.instance }} is charged to no cgroup.
          description: >-
            For the cgroup "other", raise --cgroups. For "unknown", let the exporter see the
            host's /sys/fs/cgroup. gpu_pmu_cgroup_unseen names work that no cgroup is charged for.

      - alert: GpuPmuSaturated
        expr: >-
          max without(engine) (rate(gpu_pmu_busy_seconds_total{engine=~"render-group|compute"}[5m]))
          / rate(gpu_pmu_measured_seconds_total[5m]) > 0.95
        for: 30m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} is fully loaded.'
