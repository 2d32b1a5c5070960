"""What a job keeps: agreeing on sets of artifacts, and holding its pods until their files are stored."""
