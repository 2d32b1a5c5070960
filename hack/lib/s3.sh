# The content of the cluster's S3 server, and the Secret that opens it.

s3_request() { # METHOD PATH [CURL OPTION...]
  in_cluster curl --silent --show-error --fail --request "$1" "$S3_ENDPOINT_OUTSIDE/$2" \
    --aws-sigv4 aws:amz:us-east-1:s3 --user "$S3_ACCESS_KEY:$S3_SECRET_KEY" \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:3}"
}

await_s3() { wait_for "the S3 server" s3_request GET ""; }

seed_s3() {
  local bucket file
  await_s3
  for bucket in datasets jobs runs; do
    s3_request HEAD "$bucket" --head &>/dev/null || s3_request PUT "$bucket"
  done
  # The chart's store takes the history of jobs that have no keys too.
  s3_request PUT "jobs?policy=" --data '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*",
    "Action": "s3:*", "Resource": ["arn:aws:s3:::jobs", "arn:aws:s3:::jobs/*"]}]}'
  for file in "$ROOT"/tests/data/mnist/*; do
    [[ ! -f $file ]] || s3_request PUT "datasets/mnist/${file##*/}" --upload-file "$file"
  done
  in_cluster kubectl apply --server-side --force-conflicts -f - >/dev/null <<END
apiVersion: v1
kind: Secret
metadata: {name: s3, namespace: default}
stringData: {AWS_ACCESS_KEY_ID: $S3_ACCESS_KEY, AWS_SECRET_ACCESS_KEY: $S3_SECRET_KEY}
END
}

empty_s3() { # s3://BUCKET/FOLDER
  [[ $1 =~ ^s3://([^/]+/[^/].*)$ ]] || die "'$1' is not of the form s3://BUCKET/FOLDER"
  # MinIO's own header for deleting a whole folder in one request.
  s3_request DELETE "${BASH_REMATCH[1]%/}" --header 'x-minio-force-delete: true'
}
