# Four pods drain a repository's queue. Set the two URLs, then:
#   kubectl create secret generic grind --from-file=key=fleet \
#     --from-literal=git-token=... --from-literal=agent-key=...
#   kubectl apply -f kubernetes-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: grind
spec:
  parallelism: 4
  completions: 4
  # A run that blocks a task exits 3. The pod that replaces it finds nothing ready, and succeeds.
  backoffLimit: 8
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Time to save and push unfinished work when a pod is evicted.
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: grind
          # Your own: git, Python 3.11 or later, pipx, the agent's CLI and the project's toolchain.
          image: registry.example.com/grind-runner:latest
          workingDir: /home/grind
          command: [sh, -euc]
          args:
            - |
              export PATH="$HOME/.local/bin:$PATH"
              pipx install "git+$GIT_GRIND_URL"
              git config --global user.name "git grind"
              git config --global user.email "grind@example.com"
              git config --global credential.helper '!f() { echo "username=$GIT_USER"; echo "password=$GIT_TOKEN"; }; f'
              git clone --quiet "$REPOSITORY_URL" repository
              cd repository
              git grind init --remote origin --no-hooks
              exec git-grind run --jobs 2 --land push
          env:
            - {name: REPOSITORY_URL, value: "https://git.example.com/team/project.git"}
            - {name: GIT_GRIND_URL, value: "https://git.example.com/tools/git-grind.git"}
            - {name: HOME, value: /home/grind}
            - {name: TG_KEY_FILE, value: /etc/grind/key}
            - {name: GIT_USER, value: x-access-token}
            - name: GIT_TOKEN
              valueFrom: {secretKeyRef: {name: grind, key: git-token}}
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: grind, key: agent-key}}
          volumeMounts:
            - {name: home, mountPath: /home/grind}
            - {name: key, mountPath: /etc/grind, readOnly: true}
      volumes:
        - name: home
          emptyDir: {}
        - name: key
          secret:
            secretName: grind
            items: [{key: key, path: key}]
