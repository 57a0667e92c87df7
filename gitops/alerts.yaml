# Prometheus alerts on the metrics of nodetailor's controller.
# Only the leading replica exports a profile's series, so each rule drops the pod's labels and outlasts a change of leader.
groups:
  - name: nodetailor
    rules:
      - alert: NodetailorHasNoLeader
        expr: absent(nodetailor_leader == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No nodetailor controller is leading, or none is scraped.
          description: 'Rollouts and repairs stand still, and new nodes keep their startup taint. Run: kubectl get pods -n nodetailor'

      - alert: NodetailorRolloutStalled
        expr: max by (profile) (nodetailor_profile_condition{condition="Stalled"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The rollout of {{ $labels.profile }} has stopped on a failure.
          description: 'For the cause, run: nodetailor status {{ $labels.profile }}'

      - alert: NodetailorProfileDegraded
        expr: >-
          max by (profile) (nodetailor_profile_condition{condition="Degraded"}) == 1
          unless max by (profile) (nodetailor_profile_condition{condition="Stalled"}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The rollout of {{ $labels.profile }} goes on, but some nodes cannot follow.
          description: 'For the nodes and causes, run: nodetailor status {{ $labels.profile }}'

      # Longer than a week, so that a rollout may wait for a weekly window.
      - alert: NodetailorRolloutUnfinished
        expr: >-
          max by (profile) (nodetailor_profile_condition{condition="Ready"}) == 0
          and max by (profile) (max_over_time(nodetailor_profile_condition{condition="Ready"}[8d])) == 0
          and max by (profile) (nodetailor_profile_condition{condition="Ready"} offset 8d) == 0
        labels:
          severity: warning
        annotations:
          summary: The profile {{ $labels.profile }} has not been Ready for 8 days.
          description: 'A pause or a hold may have been forgotten. Run: nodetailor status {{ $labels.profile }}'

      - alert: NodetailorNodesDrifted
        expr: max by (profile) (nodetailor_drifted_nodes) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Nodes have differed from the profile {{ $labels.profile }} for an hour.
          description: 'A repair may be waiting for a window. Run: nodetailor status {{ $labels.profile }}'

      - alert: NodetailorFrequentDrift
        expr: sum by (profile) (increase(nodetailor_drift_detected_total[6h])) > 3
        labels:
          severity: info
        annotations:
          summary: Something keeps changing what the profile {{ $labels.profile }} has set.
          description: 'For the nodes, run: kubectl get events --field-selector reason=Drifted'

      - alert: NodetailorRequestsFailing
        expr: sum(rate(nodetailor_errors_total[10m])) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: The nodetailor controller's requests keep failing.
          description: 'Run: kubectl logs -n nodetailor -l app.kubernetes.io/component=controller'
